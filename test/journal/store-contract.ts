// What every store must do. `makeStore` gives an empty one.
import { expect, test } from "vitest";

export const header = (id) => ({ type: "run", version: 1, id, title: "t", dir: "/", n: 0, at: 1, ms: 0 });
export const note = (n, text = `note ${n}`) => ({ type: "note", text, n, at: 1, ms: 0 });

export async function all(facts) {
  const list = [];
  for await (const fact of facts) list.push(fact);
  return list;
}

export async function opened(store, id) {
  const journal = await store.open(id);
  await all(journal.facts());
  return journal;
}

export async function write(store, id, facts) {
  const journal = await opened(store, id);
  await journal.append(facts, true);
  await journal.close();
}

export function storeContract(makeStore) {
  test("gives back each fact to the byte, and goes on where it stopped", async () => {
    const store = await makeStore();
    const odd = { z: 1, a: 2, ...note(1, "nul \0, half \ud83d, é😀 \\ \" ' {,} \r\n\u2028") };
    await write(store, "a", [header("a"), odd]);
    await write(store, "a", [note(2)]);
    expect(JSON.stringify(await all(store.read("a")))).toBe(JSON.stringify([header("a"), odd, note(2)]));
  });

  test("keeps the order of appends that overlap, and is readable meanwhile", async () => {
    const store = await makeStore();
    const journal = await opened(store, "a");
    const facts = [header("a"), ...Array.from({ length: 299 }, (_, i) => note(i + 1))];
    await Promise.all(facts.map((fact) => journal.append([fact], false)));
    expect(await all(store.read("a"))).toEqual(facts);
    expect(await store.ends("a")).toEqual({ header: facts[0], last: facts.at(-1) });
    await journal.close();
  });

  test("knows nothing of a run that has no facts", async () => {
    const store = await makeStore();
    await (await opened(store, "a")).close();
    expect([await all(store.read("a")), await store.ends("a"), await store.ids()]).toEqual([
      [],
      undefined,
      [],
    ]);
  });

  test("lists runs newest first, and finds both ends of a run of one fact", async () => {
    const store = await makeStore();
    for (const id of ["2-a", "10-b", "3-c"]) await write(store, `0${id}`.slice(-4), [header(id)]);
    expect(await store.ids()).toEqual(["10-b", "03-c", "02-a"]);
    expect(await store.ends("10-b")).toEqual({ header: header("10-b"), last: header("10-b") });
  });

  test("has one writer at a time", async () => {
    const store = await makeStore();
    const journal = await opened(store, "a");
    expect([await store.isOpen("a"), await store.isOpen("b")]).toEqual([true, false]);
    await expect(store.open("a")).rejects.toThrow("in use");
    await expect(store.remove("a")).rejects.toThrow("in use");
    await journal.close();
    expect(await store.isOpen("a")).toBe(false);
    await (await store.open("a")).close();
  });

  test("keeps results under any key, by run, until the run is removed", async () => {
    const store = await makeStore();
    const [key, text] = ["../\0 'key", `\0é😀${"x".repeat(3_000_000)}`];
    const journal = await opened(store, "a");
    // An attached input is stored before the run's first fact.
    await journal.putResult(key, "draft");
    await journal.append([header("a")], false);
    await journal.putResult(key, text);
    await journal.close();
    expect((await store.getResult("a", key)) === text).toBe(true);
    expect([await store.getResult("b", key), await store.getResult("a", "other")]).toEqual([
      undefined,
      undefined,
    ]);
    await store.remove("a");
    expect([await store.ids(), await all(store.read("a")), await store.getResult("a", key)]).toEqual([
      [],
      [],
      undefined,
    ]);
  });
}
