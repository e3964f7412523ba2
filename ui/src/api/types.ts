/** The shapes of docs/api.md. */
import type { Insight } from "./insights";

export interface SignIn {
  signed_in: boolean;
  method: "token" | "passphrase" | "set-passphrase";
}

export interface Described {
  name: string;
  title: string;
  description: string;
}
export interface Analysis extends Described {
  samplers: Described[];
}
export interface Server {
  version: string;
  host: string;
  user: string;
  data_directory: string;
  server_profiling: boolean;
  targets: string[];
  open: string | null;
  analyses: Analysis[];
  schedulers: { name: string; title: string; example: string }[];
}

export interface Project {
  path: string;
  name: string;
}
export interface Result {
  path: string;
  name: string;
  project: string;
  state: "ready" | "running" | "damaged";
  reason: string | null;
  created_s: number | null;
  analysis: string | null;
  command: string | null;
  host: string | null;
}
export interface Listing {
  projects: Project[];
  results: Result[];
  truncated: boolean;
}

export interface Target {
  destination?: string;
  identity?: string;
  jump?: string;
  proxy?: string;
  install_dir?: string;
  scheduler?: string;
  scheduler_args?: string;
  job?: string;
}
export type Scope = "launch" | "attach" | "system";
export interface Configuration extends Target {
  scope?: Scope;
  ranks?: string;
  program?: string;
  arguments?: string;
  cwd?: string;
  env?: string[];
  pid?: number;
  process?: string;
  analysis?: string;
  sampler?: string;
  interval_ms?: number;
  duration_s?: number;
  resume_after_s?: number;
  data_limit_mb?: number;
  start_paused?: boolean;
  itt?: boolean;
  exact?: boolean;
}
export interface Configured {
  configuration: Configuration;
  command: string | null;
  problem: string | null;
}
export interface Folder {
  path: string;
  parent: string | null;
  truncated: boolean;
  entries: { name: string; kind: "folder" | "program" | "file" }[];
}
export interface Process {
  pid: number;
  name: string;
  command: string;
  own: boolean;
  cpu_time_s: number;
}

export interface Verdict {
  works: boolean;
  cause: string | null;
  remedy: string | null;
}
export interface Diagnosis {
  hops: {
    name: string;
    status: "works" | "fails" | "not-tried";
    cause: string | null;
    remedy: string | null;
  }[];
  failed_hop: string | null;
  machine: {
    host: string | null;
    system: string | null;
    kernel: string | null;
    architecture: string | null;
    cpu_model: string | null;
    cpus_online: number | null;
  } | null;
  samplers: Record<"hardware" | "clock" | "ptrace", Verdict> | null;
  sampler: string | null;
  can_collect: Record<Scope | "kernel_stacks" | "hardware_events", boolean> | null;
  changes: { change: string; allows: string }[];
}
export interface Job {
  id: string;
  kind: "check" | "collect";
  command: string;
  state: "starting" | "running" | "finished" | "failed" | "cancelled";
  project: string | null;
  result: string | null;
  exit_status: number | null;
  error: string | null;
  question: { id: number; kind: "confirm" | "secret"; text: string } | null;
  diagnosis: Diagnosis | null;
}
export interface Control {
  state: "recording" | "paused" | "finished";
  elapsed_s: number | null;
  samples: number | null;
}

export interface Loading {
  activity: string;
  done: number;
  total: number;
}
export interface Metric {
  key: string;
  total_key: string;
  title: string;
  unit: string;
}
export interface Head {
  running: boolean;
  /** Absent from the HTML report. */
  created_s?: number | null;
  elapsed_s: number;
  metrics: [Metric, ...Metric[]];
  selected: number;
  unfiltered: number;
  warnings: string[];
  /** Of bottom-up, for a result with hardware counts. Each is also a key of its rows. */
  ratios?: { key: string; title: string; unit: "share" | "ratio" }[];
}
/** Beside these, each metric's `key` and `total_key`: read them with `weightOf`. */
export interface Weights {
  samples?: number;
  total_samples?: number;
}
export type Kind = "user" | "system" | "kernel" | "unsampled" | "cut" | "group";
export interface Frame {
  label: string;
  kind: Kind;
  function_id: string | null;
  function?: string | null;
  module?: string | null;
}
export interface Place {
  source_file: string | null;
  line: number | null;
}
export interface Row extends Frame, Weights {
  id: string;
  expandable: boolean;
}
export interface PageOf<T> {
  count: number;
  offset: number;
  rows: T[];
}
export type Page = PageOf<Row>;
export interface TreePage extends Head, Page {
  opened?: (Page & { parent: string })[];
}

export interface Hotspot extends Place, Weights {
  function: string | null;
  label: string;
  function_id: string | null;
  module: string | null;
}
export interface Mark {
  name: string;
  time_s: number;
}
export type Band = "Idle" | "Poor" | "Ok" | "Ideal" | "Over";
export interface Utilization {
  cpus_allowed: number | null;
  average_cpus: number | null;
  histogram: { cpus: number; last_cpus: number; band: Band | null; elapsed_s: number }[];
}
export interface Summary extends Head, Insight {
  analysis: string;
  command: string | null;
  host: string | null;
  sampler: string | null;
  sampler_reason: string | null;
  paused_s: number;
  cpu_time_s: number | null;
  unsampled_kernel_s: number | null;
  not_sampled_s: number | null;
  cpi: number | null;
  exit_status: number | null;
  signal: number | null;
  processes: number;
  threads: number;
  samples: number;
  lost_samples: number;
  thinned_samples: number;
  throttled: number;
  partial: boolean;
  stacks: { complete: number; truncated: number; broken: number };
  events: { name: string; samples: number; count: number | null; unit: string | null }[];
  hotspots: Hotspot[];
  utilization: Utilization | null;
  marks: Mark[];
  notes: { code: string; text: string }[];
  job: { recorded_count: number; hosts: string[] } | null;
  result_bytes: number;
  info: Record<string, string | null>;
}
export interface Stacks extends Head {
  count: number;
  offset: number;
  weight: number;
  stacks: { weight: number; samples: number; frames: (Frame & Place)[]; omitted: number }[];
}
export interface Callers extends Head {
  function: Row;
  callers: Page;
  callees: Page;
}

export type FlameNode = [
  id: string,
  frame: number,
  level: number,
  start: number,
  total: number,
  self: number,
  before?: number,
];
export interface Flame extends Head {
  frames: (Frame & { matches: boolean })[];
  nodes: FlameNode[];
  weight: number;
  level_count: number;
  matched: number | null;
  ancestors: { id: string; label: string }[];
}

export interface StateTrack {
  state: string;
  /** Hundredths of a thread. */
  values: number[];
}
export interface Track {
  states?: StateTrack[];
  weight: number;
  peak: number;
  values: number[];
  in_mpi?: number[];
  unsampled?: number[];
}
export interface NamedTrack extends Track, Frame {
  id: string;
  filter: string | null;
  start_s: number | null;
  end_s: number | null;
}
export interface SpanLane {
  key: string;
  name: string;
  filter: string;
  time_s: number;
  count: number;
  runs: [length: number, percent: number][];
}
export interface Timeline extends Head {
  spans: SpanLane[];
  span_count: number;
  from_s: number;
  to_s: number;
  buckets: number;
  all: Track;
  count: number;
  offset: number;
  tracks: NamedTrack[];
  clock_uncertainty_s: number | null;
  clocks: string | null;
  pauses: { from_s: number; to_s: number }[];
  marks: Mark[];
}

export interface Source extends Head {
  function: Frame;
  files: string[];
  file: string | null;
  status: "verified" | "unverified" | "doubtful" | "missing" | "no-lines";
  message: string | null;
  path: string | null;
  hottest_line: number | null;
  line_count: number;
  first_line: number;
  lines: string[];
  weights: (Weights & { line: number })[];
}
export interface Instruction extends Weights, Place {
  address: string;
  instruction: string;
  target: string | null;
  piece?: { function: string; module: string };
}
export interface Assembly extends Head {
  function: Frame;
  count: number;
  offset: number;
  hottest: number;
  rows: Instruction[];
}
export interface Values extends Head {
  count: number;
  offset: number;
  values: { label: string; filter: string; weight: number }[];
}

export interface Spread {
  min: number;
  mean: number;
  max: number;
  slowest_rank: number | null;
  slowest_host: string | null;
  stands_out: boolean;
}
export interface Rank {
  rank: number;
  host: string;
  computing: number;
  in_mpi: number;
  unsampled: number;
  state: "complete" | "failed" | "killed" | "cut short";
}
export interface Ranks extends Head, PageOf<Rank> {
  heaviest: number;
  host_count: number;
  computing: Spread;
  in_mpi: Spread;
  unsampled: Spread;
}
export interface FunctionSpreads extends Head, PageOf<Frame & Spread> {
  heaviest: number;
}
