// Runs ahead of the model, with `--script`. While all is well it gives the answer, so the run costs nothing.
const { data } = await call("http.addresses");
const checks = await Promise.all(data.urls.map((url) => call("http.check", { url })));
const down = data.urls.filter((_, i) => !checks[i].data.up);
if (down.length > 0) throw new Error(`Down: ${down.join(" ")}`);

// The model notes each address that is down, and updates the note when it tells of the recovery.
const { text } = await call("memory.recall", { query: "DOWN", limit: 1000 });
// Its note may have punctuation round the address.
const bare = (url) => url.replace(/\W+$/, "");
const wereDown = [...text.matchAll(/\bDOWN\W+(\S+)/g)].map(([, url]) => bare(url));
const recovered = data.urls.filter((url) => wereDown.includes(bare(url)));
if (recovered.length > 0) throw new Error(`Up again: ${recovered.join(" ")}`);
return "OK";
