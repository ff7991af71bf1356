// The files server: list, read, search, write, edit, move, copy and delete inside the folder given as first argument.
export { copy } from "./copy.ts";
export { remove as delete } from "./delete.ts";
export { edit } from "./edit.ts";
export { list } from "./list.ts";
export { move } from "./move.ts";
export { preview } from "./preview.ts";
export { read } from "./read.ts";
export { search } from "./search.ts";
export { write } from "./write.ts";

export const instructions = "Paths are relative to one root folder.";
