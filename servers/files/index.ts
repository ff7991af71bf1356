// The files server: list, read, search, write, edit and move inside the folder given as first argument.
export { list } from "./list.ts";
export { move } from "./move.ts";
export { read } from "./read.ts";
export { search } from "./search.ts";
export { edit, write } from "./write.ts";

export const instructions = "Paths are relative to one root folder.";
