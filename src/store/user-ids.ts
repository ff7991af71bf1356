// Each user has run ids of their own, so that no id can clash with, or tell of, another's run.
import { digest } from "../platform/paths.ts";

const MARKED = /^(.*)_u([\da-f]{16})$/;
/** Leaves room for the mark in an id's 120 characters. */
const LONGEST_NAME = 102;

/** With the name in it, so that two ids do not show that they have one user. */
const markOf = (name: string, user?: string) => digest(JSON.stringify([user, name]));

/** Whether the id itself shows that its run, if there is one, is not this user's. */
export function isOthers(id: string, user?: string): boolean {
  const [, name, mark] = MARKED.exec(id) ?? [];
  return name !== undefined && mark !== markOf(name, user);
}

/** The id of the run that this user means by `id`. With no user, an ordinary id stays as it is. */
export function userRunId(id: string, user?: string): string {
  return (MARKED.test(id) ? !isOthers(id, user) : user === undefined) ? id : withMark(id, user);
}

export function withMark(id: string, user?: string): string {
  const name = id.length > LONGEST_NAME ? id.slice(0, LONGEST_NAME - 16) + digest(id) : id;
  return `${name}_u${markOf(name, user)}`;
}
