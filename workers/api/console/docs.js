// Shows the OpenAPI document.

import { el, table, tag } from "./dom.js";

const { paths, components } = await (await fetch("v1/openapi.json")).json();

const resolved = (schema) => (schema.$ref ? components.schemas[schema.$ref.split("/").pop()] : schema);
const prose = (text = "") => text.split("`").map((piece, index) => (index % 2 ? el("code", {}, piece) : piece));

function typeOf(given) {
  const schema = resolved(given);
  if (schema.anyOf) return schema.anyOf.map(typeOf).join(" | ");
  if ("const" in schema) return JSON.stringify(schema.const);
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  if (schema.prefixItems) return `[${schema.prefixItems.map(typeOf).join(", ")}]`;
  if (schema.type === "array") return `[${typeOf(schema.items ?? {})}]`;
  if (schema.properties) return `{${Object.keys(schema.properties).join(", ")}}`;
  return [schema.type ?? "any"].flat().join(" | ");
}

function field(name, schema, required) {
  const fallback = schema.default != null && schema.default !== "" && `Default ${JSON.stringify(schema.default)}. `;
  const notes = [required && "Required. ", fallback, prose(schema.description)];
  return [el("code", {}, name), el("code.faint", {}, typeOf(schema)), notes];
}

const section = (title, rows) => rows.length > 0 && table([title, "Type", ""], rows);

function body(title, carrier, { isRequest } = {}) {
  const { properties = {}, required = [] } = resolved(carrier?.content?.["application/json"]?.schema ?? {});
  const names = new Set([...required, ...Object.keys(properties)]);
  const rows = [...names].map((name) => field(name, properties[name], isRequest && required.includes(name)));
  return section(title, rows);
}

function operation({ path, method, description = "", parameters = [], requestBody, responses }) {
  const [summary, ...details] = description.split("\n\n");
  return el(
    "details.operation",
    {},
    el("summary", {}, tag(method, method.toUpperCase()), el("code", {}, path), el("span.faint", {}, prose(summary))),
    details.map((text) => el("p", {}, prose(text))),
    body("Body", requestBody, { isRequest: true }),
    section("Parameter", parameters.map((each) => field(`${each.name} (${each.in})`, each.schema, each.required))),
    body("Reply", responses[200]),
  );
}

const operations = Object.entries(paths).flatMap(([path, methods]) =>
  Object.entries(methods).map(([method, rest]) => ({ path, method, ...rest })),
);
for (const [title, group] of Map.groupBy(operations, (each) => each.tags[0])) {
  document.querySelector("main").append(el("section", {}, el("h2", {}, title), group.map(operation)));
}
