// Shows the OpenAPI document in Swagger UI, signed in as the console is.

const STREAM_SECONDS = 3;

const page = SwaggerUIBundle({
  domNode: document.querySelector("main"),
  url: "v1/openapi.json",
  deepLinking: true,
  defaultModelExpandDepth: 2,
  defaultModelsExpandDepth: 0,
  validatorUrl: null, // Otherwise another site is asked to check the document.
  onComplete() {
    const token = sessionStorage.getItem("token");
    if (token) page.preauthorizeApiKey("token", token);
  },
  // Swagger UI shows a response only once it has ended, so the update stream is asked to end.
  requestInterceptor(request) {
    const url = new URL(request.url, location.href);
    if (!url.pathname.endsWith("/v1/updates") || url.searchParams.has("seconds")) return request;
    url.searchParams.set("seconds", STREAM_SECONDS);
    return Object.assign(request, { url: url.href });
  },
});
