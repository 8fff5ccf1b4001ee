// Keeps the page from asking for the same thing many times at once.

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Wraps `work` so that calls never overlap, and a burst of them costs one more run, which they all await. */
export function coalesced(work) {
  let rested = Promise.resolve();
  let next = null;
  return () => {
    if (next) return next;
    const run = (next = rested.then(() => ((next = null), work())));
    rested = run.catch(() => {}).then(() => pause(250));
    return run;
  };
}

/** Returns a function that runs each task given to it once the one before has ended. */
export function inOrder() {
  let last = Promise.resolve();
  return (task) => (last = last.then(task, task));
}
