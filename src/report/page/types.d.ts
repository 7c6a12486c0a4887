// What the C files of this folder write, and the script reads. It is no public format.

export interface Amount {
  blocks: number;
  bytes: number;
}

/** One function at a call. Everything else names a label by its index in `Page.labels`. */
export interface Label {
  name?: string;
  where: string;
  source?: string;
  own: boolean;
}

/** From the allocator's caller outward. `site` is an index in `labels`. */
export interface Stack {
  caption: string;
  labels: number[];
  site: number;
  cut?: string;
}

export interface Loop {
  edges: { site: number; text: string }[];
  length: number;
}

export interface Branch {
  site: number;
  /** The function that called the allocator, if the site did not. */
  through?: number;
  own: Amount;
  retained: number;
  cycles?: string;
  loop?: Loop;
  owns?: Branch[];
}

/** What `bilge trace` saw of one block. */
export interface Story {
  loss: string;
  site?: number;
  stacks: Stack[];
  earlier: string[];
  remarks: string[];
}

/** Lost bytes, the index of their process, then their labels from the outermost caller inward. */
export type CallPath = [number, number, ...number[]];

export type Standing = "fails" | "grown" | "listed" | "system" | "known" | "fixed";

/** A finding or a note. */
export interface Entry {
  id: string;
  number?: number;
  title: string;
  kind: string;
  standing: Standing;
  reason?: string;
  change?: string;
  /** Indexes in `Page.processes`. */
  processes: number[];
  site?: number;
  stacks: Stack[];
  amount?: Amount;
  root?: Branch;
  story?: Story;
  remarks?: string[];
  contents?: string;
  path?: string[];
  rule?: string;
  /** The labels of its other stacks, for the filter. */
  also?: number[];
  call_paths?: CallPath[];
}

export interface Process {
  title: string;
  program: string;
  pid: number;
  ending: string;
  checked: boolean;
  lost: Amount;
}

export interface Moment {
  ms: number;
  live_bytes: number;
  lost_bytes: number;
  reclaimed_bytes: number;
}

export interface LiveSite {
  site: number;
  stack: Stack;
  /** What `own.blocks` and `gained` count: "block", "descriptor", "mapping" or "thread". */
  unit: string;
  own: Amount;
  gained: number;
  retained?: Amount;
  /** Free bytes on the pages that its blocks keep in memory. */
  pinned: number;
  trend: "steady" | "levelled" | "rising";
  path: string[];
  history: number[];
}

export interface Why {
  title: string;
  block?: { retains?: string; path: string[]; caption: string; referrers: string[]; referrer_count: number };
}

export interface LiveHeap {
  /** Of each sample, in milliseconds since the process started, as `Moment.ms` is. */
  times: number[];
  resident: number[];
  uses: { key: string; name: string; history: number[] }[];
  sites: LiveSite[];
  site_count: number;
  resources: LiveSite[];
  behind_descriptors: number;
  advice?: string;
  why?: Why;
  cycles?: { title: string; steps: string[] }[];
  caveat?: string;
}

export interface Memory {
  process: number;
  heap?: LiveHeap;
  moments: Moment[];
}

export interface Collector {
  is_dry_run: boolean;
  collections: number;
  max_pause_ms: number;
  reclaimed: number;
  /** Bytes, by what became of them. */
  fates: Record<string, number>;
}

export interface Page {
  /** The exit status, if there is a verdict. */
  status?: number;
  summary: string[];
  lost: Amount;
  earlier?: { lost: Amount; findings: number };
  collector?: Collector;
  entries: Entry[];
  processes: Process[];
  suppressions: { rule: string; amount: Amount }[];
  memory: Memory[];
  memory_left_out: number;
  labels: Label[];
}
