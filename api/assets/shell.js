// Signing in leads back to the very place: the server knows neither the fragment nor a filter typed since.

const route = document.body.dataset.route;

document.addEventListener("click", (event) => {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  if (route && link?.origin === location.origin && link.pathname.endsWith("/auth/sign-in")) {
    link.search = `${new URLSearchParams({ next: route + location.search + location.hash })}`;
  }
});
