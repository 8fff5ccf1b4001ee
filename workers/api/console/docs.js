// Shows the OpenAPI document in Swagger UI.

SwaggerUIBundle({
  domNode: document.querySelector("main"),
  url: "v1/openapi.json",
  deepLinking: true,
  defaultModelExpandDepth: 2,
  defaultModelsExpandDepth: 0,
  validatorUrl: null, // Otherwise another site is asked to check the document.
});
