// Notices when rounds of calls come back the same, singly or in a cycle.

const LONGEST_CYCLE = 24;

export interface Rounds {
  /** Digests of the latest rounds, newest first. */
  latest: string[];
  /** At index i: how many rounds in a row matched the one i + 1 before them. */
  streaks: number[];
}

export const NO_ROUNDS: Rounds = { latest: [], streaks: [] };

export function withRound({ latest, streaks }: Rounds, digest: string): Rounds {
  return {
    latest: [digest, ...latest].slice(0, LONGEST_CYCLE),
    streaks: latest.map((earlier, i) => (earlier === digest ? (streaks[i] ?? 0) + 1 : 0)),
  };
}

/** How many times over the latest cycle has now run; 1 when all is new. */
export function repeats({ streaks }: Rounds): number {
  return 1 + Math.max(0, ...streaks.map((streak, i) => Math.floor(streak / (i + 1))));
}
