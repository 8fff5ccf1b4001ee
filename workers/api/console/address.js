// The address holds all that is needed to show the same page again: after a reload, or to a colleague.
//
//   session   the open session         search   the list's search
//   find      the search within it     owner    the list's filter
//   at        the message to show      status   present on the status page

export const place = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

function hash(fields) {
  const given = Object.entries(fields).filter(([name, value]) => value || (name === "status" && value != null));
  return `#${new URLSearchParams(given)}`;
}

/** Returns a link to another page, on which the list stays as it is. */
export function link(fields) {
  const { search, owner } = place();
  return hash({ search, owner, ...fields });
}

/** Changes the address without adding a step for Back. */
export const remember = (fields) => history.replaceState(null, "", hash({ ...place(), ...fields }));
