import { useCallback, useEffect, useState } from "preact/hooks";
import { type Remote, useGet, useLatest } from "../api/hooks";
import type { Head, Job, Summary } from "../api/types";
import { Output, useJob } from "../configure/job";
import { baseName, capitalize, plural } from "../format";
import { linkTo, useRoute, visit } from "../route";
import { PageHeader } from "../shell/page-header";
import { useWorkspace } from "../shell/workspace";
import { Icon } from "../widgets/icon";
import { Pending, Problem } from "../widgets/states";
import { Compare } from "./compare";
import { Controls } from "./controls";
import { ExportButton } from "./export";
import { FilterBar } from "./filter-bar";
import { FlameGraph } from "./flame";
import { RanksView } from "./ranks";
import { isRunning, linkToView, RankCount, ReportHead, useSelection } from "./selection";
import { SourceView } from "./source";
import { HOTSPOTS, SummaryView } from "./summary-view";
import { spanKeys } from "./spans";
import { TimelinePanel } from "./timeline";
import { BottomUp, CallerCallee, TopDown } from "./trees";

const TABS: [view: string, title: string][] = [
  ["summary", "Summary"],
  ["bottom-up", "Bottom-up"],
  ["top-down", "Top-down Tree"],
  ["callers", "Caller/Callee"],
  ["flame", "Flame Graph"],
  ["source", "Source"],
];

/** Digits choose a view, and a slash goes to its search box. */
function useShortcuts(tabs: typeof TABS) {
  const latest = useLatest(tabs);
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      const typing = (event.target as HTMLElement).closest("input, select, textarea, dialog");
      if (typing || event.ctrlKey || event.metaKey || event.altKey) return;
      const [view] = latest.current[Number(event.key) - 1] ?? [];
      if (view) visit(linkToView(view));
      if (event.key !== "/") return;
      event.preventDefault();
      document.querySelector<HTMLElement>("main [type=search]")?.focus();
    };
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, [latest]);
}

function View({
  view,
  head,
  summary,
  output,
}: {
  view: string;
  head: Head;
  summary: Summary;
  output: string | undefined;
}) {
  const [metric] = head.metrics;
  if (view === "bottom-up") return <BottomUp metric={metric} spanKeys={spanKeys(summary)} />;
  if (view === "top-down") return <TopDown metric={metric} />;
  if (view === "callers") return <CallerCallee metric={metric} />;
  if (view === "flame") return <FlameGraph />;
  if (view === "compare") return <Compare />;
  if (view === "ranks") return <RanksView />;
  if (view === "source") return <SourceView />;
  if (view === "output" && output !== undefined) return <Output text={output} />;
  return <SummaryView output={output} />;
}

/** Another run can take an open result's name. `seen` is when a newer reply says it was created. */
function useReloadIfReplaced(whole: Remote<Summary>, seen: Head["created_s"]) {
  const latest = useLatest(whole);
  useEffect(() => {
    const { data, stale, reload } = latest.current;
    if (!stale && seen !== data?.created_s) reload();
  }, [seen, latest]);
}

function Views({
  whole,
  summary,
  result,
}: {
  whole: Remote<Summary>;
  summary: Summary;
  result: string;
}) {
  const view = useRoute().get("view") ?? "summary";
  // A view that asks nothing, or fails, leaves behind the figures of an earlier selection.
  const selection = JSON.stringify(useSelection());
  const latest = useLatest(selection);
  const [reported, setReported] = useState<{ head: Head; selection: string }>();
  const setHead = useCallback(
    (head: Head) => setReported({ head, selection: latest.current }),
    [latest],
  );
  const head = reported?.head;
  useReloadIfReplaced(whole, (head ?? summary).created_s);
  const jobs = useGet<{ jobs: Job[] }>("jobs", {}).data?.jobs;
  const { job, output } = useJob(jobs?.find((each) => each.result === result)?.id);
  const rankCount = summary.job?.recorded_count ?? 0;
  const hasRanks = rankCount > 1;
  const tabs = [...TABS];
  if (hasRanks) tabs.push(["ranks", "Ranks"]);
  if (!summary.running) tabs.push(["compare", "Compare"]);
  if (job) tabs.push(["output", "Output"]);
  const warnings = summary.running ? [] : summary.warnings;
  useShortcuts(tabs);
  return (
    <ReportHead.Provider value={setHead}>
      <Problem message={job?.error} />
      {!summary.info.untimed && <TimelinePanel hasRanks={hasRanks} spanKeys={spanKeys(summary)} />}
      <FilterBar summary={summary} head={reported?.selection === selection ? head : undefined} />
      <nav class="tabs" aria-label="Views">
        {tabs.map(([name, title]) => (
          <a key={name} href={linkToView(name)} aria-current={name === view ? "page" : undefined}>
            {title}
          </a>
        ))}
        <span class="gap" />
        {warnings.length > 0 && (
          <a
            class="warnings"
            href={linkToView("summary")}
            title={warnings.map(capitalize).join("\n")}
          >
            <Icon name="warning" />
            {plural(warnings.length, "warning")}
          </a>
        )}
      </nav>
      <div class="pane">
        <RankCount.Provider value={rankCount}>
          <View view={view} head={head ?? summary} summary={summary} output={job && output} />
        </RankCount.Provider>
      </div>
    </ReportHead.Provider>
  );
}

export function ResultPage({ result }: { result: string }) {
  const { server, listing, refresh } = useWorkspace();
  const whole = useGet<Summary>("view/summary", { result, limit: HOTSPOTS }, isRunning);
  const { data: summary } = whole;
  const listed = listing.results.find((each) => each.path === result);
  const project = listing.projects.find(({ path }) => path === listed?.project);
  useReloadIfReplaced(whole, listed?.created_s);
  const analysis =
    server.analyses.find(({ name }) => name === summary?.analysis)?.title ?? summary?.analysis;
  useEffect(refresh, [summary?.running, summary?.created_s, refresh]);
  return (
    <>
      <PageHeader title={baseName(result)} project={project}>
        {analysis && (
          <span class="badge">
            {summary?.info.imported
              ? "Imported"
              : summary?.analysis === "hotspots"
                ? "Hotspots by CPU Utilization"
                : analysis}
          </span>
        )}
        <code class="hint name gap" title={summary?.command ?? ""}>
          {summary?.command}
        </code>
        {summary && !summary.running && <ExportButton result={result} />}
        {summary?.running ? (
          <Controls result={result} />
        ) : (
          project && (
            <a class="button" href={linkTo({ configure: project.path })}>
              <Icon name="sliders" />
              Configure Analysis
            </a>
          )
        )}
      </PageHeader>
      {summary ? (
        <Views key={summary.created_s} whole={whole} summary={summary} result={result} />
      ) : (
        <Pending of={whole}>
          <a class="button" href="#">
            Go to the start page
          </a>
        </Pending>
      )}
    </>
  );
}
