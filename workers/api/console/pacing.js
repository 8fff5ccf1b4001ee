// Keeps the page from asking for the same thing many times at once.

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Wraps `work` so that calls never overlap, and a burst of them costs one more run. */
export function coalesced(work) {
  let running = false;
  let wanted = false;
  return async () => {
    wanted = true;
    if (running) return;
    running = true;
    try {
      while (wanted) {
        wanted = false;
        await work();
        await pause(250);
      }
    } finally {
      running = false;
    }
  };
}

/** Returns a function that runs each task given to it once the one before has ended. */
export function inOrder() {
  let last = Promise.resolve();
  return (task) => (last = last.then(task, task));
}
