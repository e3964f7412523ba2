/** The samples that the address selects, which every view of a result shares. */
import { createContext } from "preact";
import { useContext, useEffect } from "preact/hooks";
import type { Parameters } from "../api/client";
import { type Remote, useGet } from "../api/hooks";
import type { Frame, Head } from "../api/types";
import { go, linkWith, useRoute } from "../route";
import { copyText } from "../widgets/fields";
import type { MenuItem } from "../widgets/overlays";

/** The view on the screen tells the filter bar how much is selected. */
export const ReportHead = createContext<(head: Head) => void>(() => undefined);

/** How many ranks the result holds. */
export const RankCount = createContext(0);

export function useSelection() {
  const route = useRoute();
  return {
    result: route.get("result"),
    filter: route.getAll("filter"),
    time: route.get("time"),
    call_stack_mode: route.get("call_stack_mode"),
    inline: route.get("inline"),
    event: route.get("event"),
    metric: route.get("metric"),
  };
}

export const isRunning = (head: Head) => head.running;

export function useView<T extends Head>(name: string, parameters: Parameters | null): Remote<T> {
  const selection = useSelection();
  const view = useGet<T>(`view/${name}`, parameters && { ...selection, ...parameters }, isRunning);
  const report = useContext(ReportHead);
  useEffect(() => {
    if (view.data) report(view.data);
  }, [view.data, report]);
  return view;
}

/** What one view keeps in the address, and the next must not inherit. */
const VIEW_STATE = {
  group: null,
  sort: null,
  order: null,
  row: null,
  search: null,
  root: null,
  invert: null,
  file: null,
  line: null,
};

export function linkToView(view: string, more: Parameters = {}) {
  return linkWith({ ...VIEW_STATE, view, ...more });
}

/** Names the grouping, because that of waits has no functions at its top. */
export const linkToSearch = (search: string) =>
  linkToView("bottom-up", { group: "function", search });

export function openFunction(view: string, id: string | null, more: Parameters = {}) {
  if (id) go({ ...VIEW_STATE, view, function: id, ...more });
}

export function addFilter(filters: string[], filter: string) {
  if (!filters.includes(filter)) go({ filter: [...filters, filter] });
}

export const clearFilters = () => go({ filter: null, time: null });

export function frameMenu(frame: Frame, filters: string[]): MenuItem[] {
  const { function: name, function_id: id, module } = frame;
  const items: MenuItem[] = [];
  const offer = (label: string, filter: string) =>
    items.push([label, () => addFilter(filters, filter)]);
  if (id) {
    items.push(["View source and assembly", () => openFunction("source", id)]);
    items.push(["View callers and callees", () => openFunction("callers", id)]);
  }
  if (id && name) {
    offer("Keep only stacks with this function", `stack=${name}`);
    offer("Drop stacks with this function", `stack!=${name}`);
  }
  if (module) {
    offer(`Keep only time in ${module}`, `module=${module}`);
    offer(`Drop time in ${module}`, `module!=${module}`);
  }
  return [...items, ["Copy name", () => copyText(name ?? frame.label)]];
}

export interface Span {
  from: number;
  to: number;
}

/** Reads "A:B", where either may be left out. */
export function parseSpan(text: string | null, elapsed: number): Span | null {
  const [first, last] = text?.split(":") ?? [];
  const span = { from: Number(first || 0), to: Number(last || elapsed) };
  return text && span.from < span.to ? span : null;
}

export const writeSpan = (span: Span) =>
  `${Number(span.from.toFixed(6))}:${Number(span.to.toFixed(6))}`;
