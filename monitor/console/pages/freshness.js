// Whether the figures on the page can still be taken for the present.

let isStale = false;

export const stale = () => isStale;

/** @param {boolean} value */
export function setStale(value) {
  isStale = value;
}
