// The address holds all that is needed to show the same page again: after a reload, or to a colleague.
//
//   session   the open session                    search   the list's search
//   find      the search within it                owner    the list's filter
//   at        the message to show                 tenant   whose sessions an operator looks at
//   answer    the message whose context is shown
//   status    present on the status page          costs    present on the costs page, which adds its own

const PAGES = ["status", "costs"];

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function hash(fields) {
  const given = Object.entries(fields).filter(([name, value]) => value || (PAGES.includes(name) && value != null));
  return `#${new URLSearchParams(given)}`;
}

/** Returns a link to another page, on which the list stays as it is. */
export function link(fields) {
  const { search, owner, tenant } = place();
  return hash({ search, owner, tenant, ...fields });
}

/** Returns a link to this page with some of its fields changed. */
export const changed = (fields) => hash({ ...place(), ...fields });

/** Changes the address without adding a step for Back. */
export const remember = (fields) => history.replaceState(null, "", changed(fields));
