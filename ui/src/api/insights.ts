/** The members of a summary that its analysis fills. */
export type Unit = "text" | "count" | "s" | "bytes" | "share" | "ratio" | "duration";

export interface Measure {
  key: string;
  title: string;
  unit: Unit;
  value: number | string | null;
  remark: string | null;
  depth: number;
  flagged: boolean;
}
export interface Section {
  key: string;
  title: string;
  remark: string | null;
  figures: Measure[];
  columns: { key: string; title: string; unit: Unit }[];
  rows: Record<string, number | string | null>[];
}
export interface Finding {
  code: string;
  title: string;
  evidence: string;
  threshold: string;
  next_step: string;
  command: string | null;
}
export interface Chart {
  title: string;
  unit: Unit;
  start_s: number;
  step_s: number;
  ignores_filters: boolean;
  lines: { name: string; peak: number | null; values: (number | null)[] }[];
}
export interface Insight {
  findings: Finding[];
  sections: Section[];
  charts: Chart[];
}
