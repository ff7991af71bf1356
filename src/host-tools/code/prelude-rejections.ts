// The part of a script's prelude that finds the rejected promises which nothing has handled.

export const TRACK = "__toolhelmTrack";

/** Evaluates to a function that defines TRACK, and gives it with one that throws the first unhandled rejection. */
export const PRELUDE_REJECTIONS = `() => {
  const Native = Promise;
  const { then } = Native.prototype;
  const handled = new WeakSet();
  const unhandled = new Map();
  let ours = false;

  // Both await and then() look up a promise's constructor, and nothing else shows an await.
  Object.defineProperty(Native.prototype, "constructor", {
    get() {
      if (!ours) { handled.add(this); unhandled.delete(this); }
      return Native;
    },
  });
  const track = (promise) => {
    if (!(promise instanceof Native)) return promise;
    ours = true;
    try { then.call(promise, undefined, (error) => { if (!handled.has(promise)) unhandled.set(promise, error); }); }
    finally { ours = false; }
    return promise;
  };
  const makers = [
    [Native.prototype, ["then"]],
    [Native, ["all", "any", "race", "reject", "try"]],
    [Object.getPrototypeOf(async function* () {}).prototype, ["next", "return", "throw"]],
  ];
  for (const [owner, names] of makers)
    for (const name of names) {
      const make = owner[name];
      if (make) owner[name] = function (...args) { return track(make.apply(this, args)); };
    }
  // This looks up the constructor too, but only hands the promise back.
  const { resolve } = Native;
  Native.resolve = function (value) {
    ours = true;
    try { return resolve.call(this, value); } finally { ours = false; }
  };
  globalThis.${TRACK} = track;

  return { track, throwUnhandled() { for (const error of unhandled.values()) throw error; } };
}`;
