import type { Summary } from "../api/types";
import { Output } from "../configure/job";
import { Pending } from "../widgets/states";
import { NothingSelected } from "./filter-bar";
import { Insights } from "./insights";
import { linkToSearch, linkToView, useView } from "./selection";
import {
  Card,
  Events,
  Figures,
  Histogram,
  Hotspots,
  Marks,
  Platform,
  Trust,
  Warnings,
} from "./summary";

export const HOTSPOTS = 8;
/** Fewer, to leave room for the output. */
const LIVE_HOTSPOTS = 5;

/** `output` is the program's, where the server started it. */
export function SummaryView({ output }: { output: string | undefined }) {
  const view = useView<Summary>("summary", { limit: HOTSPOTS, ranked: 1 });
  const { data: summary } = view;
  if (!summary) return <Pending of={view} />;
  return (
    <div class="scroll" aria-busy={view.stale}>
      <div class="cards">
        <Figures summary={summary} />
        <Warnings head={summary} />
        <Insights summary={summary} link={linkToSearch} />
        <Card
          title="Top Hotspots"
          wide
          aside={<a href={linkToView("bottom-up", { group: "function" })}>All functions</a>}
        >
          {summary.hotspots.length ? (
            <Hotspots
              head={summary}
              hotspots={summary.hotspots.slice(0, summary.running ? LIVE_HOTSPOTS : HOTSPOTS)}
              link={({ function_id: id, source_file: file }) =>
                id ? linkToView(file ? "source" : "callers", { function: id }) : undefined
              }
            />
          ) : (
            <NothingSelected head={summary} />
          )}
        </Card>
        {summary.running && output !== undefined && (
          <Card title="Output" wide>
            <Output text={output} />
          </Card>
        )}
        <Histogram utilization={summary.utilization} />
        <Trust summary={summary} />
        <Events summary={summary} />
        <Marks summary={summary} />
        <Platform summary={summary} />
      </div>
    </div>
  );
}
