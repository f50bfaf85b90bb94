// The draw's ranking, written from docs/fairness.md alone, to check the server's against.
import { createHash } from "node:crypto";

const hash = (text) => createHash("sha256").update(text).digest("hex");
const hashEntries = (entries) => hash(entries.toSorted().map((entry) => `${entry}\n`).join(""));

export function rank(seed, entries) {
  const entriesHash = hashEntries(entries);
  return entries
    .map((entry) => ({ entry, score: hash(`${seed}:${entriesHash}:${entry}`) }))
    .sort((a, b) => (a.score < b.score ? -1 : a.score > b.score ? 1 : 0))
    .map(({ entry }) => entry);
}

export function isValid(record) {
  const { commitment, seed, entries_hash: entriesHash, entries } = record ?? {};
  return (
    typeof seed === "string" &&
    Array.isArray(entries) &&
    entries.every((entry) => typeof entry === "string") &&
    commitment === hash(seed) &&
    entriesHash === hashEntries(entries) &&
    new Set(entries).size === entries.length &&
    rank(seed, entries).every((entry, i) => entry === entries[i])
  );
}
