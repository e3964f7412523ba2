/** This result against earlier ones: a table of changes, and a differential flame graph. */
import { useRef, useState } from "preact/hooks";
import type { Change, Compared } from "../api/compare";
import type { Flame, Metric } from "../api/types";
import { clamp, formatCount, formatWeight } from "../format";
import { go, useRoute } from "../route";
import { useWorkspace } from "../shell/workspace";
import { Select } from "../widgets/fields";
import { IconButton } from "../widgets/icon";
import { useSize } from "../widgets/measure";
import { Notice, Pending } from "../widgets/states";
import { FlameCanvas, FlameFooter, levelsFrom } from "./flame-canvas";
import { linkToSearch, openFunction, useView } from "./selection";

/** The percentage at either end of an interval's picture. */
const SCALE = 100;
const LEAST_SHARE = 0.005;

function Runs({ side, title }: { side: "before" | "after"; title: string }) {
  const route = useRoute();
  const { results } = useWorkspace().listing;
  const chosen = route.getAll(side);
  const taken = [route.get("result"), ...route.getAll("before"), ...route.getAll("after")];
  const others = results.filter(({ path, state }) => state === "ready" && !taken.includes(path));
  return (
    <div class="runs" role="group" aria-label={title}>
      <b>{title}</b>
      {side === "after" && <span class="hint">this result</span>}
      {chosen.map((path) => (
        <span key={path} class="chip">
          {path}
          <IconButton
            icon="close"
            label={`Remove ${path}`}
            onClick={() => go({ [side]: chosen.filter((each) => each !== path) })}
          />
        </span>
      ))}
      <Select
        bare
        label={`Add a run ${side}`}
        value=""
        choices={[["", "Add a run…"], ...others.map(({ path }): [string, string] => [path, path])]}
        onValue={(path) => go({ [side]: [...chosen, path] })}
      />
    </div>
  );
}

const signed = (percent: number, digits = 0) =>
  `${percent > 0 ? "+" : ""}${percent.toFixed(digits)}%`;

function ChangeCells({ change, metric }: { change: Change; metric: Metric }) {
  const { verdict, percent, percent_low: low, percent_high: high } = change;
  const place = (value: number) => `${50 + (50 * clamp(value, -SCALE, SCALE)) / SCALE}%`;
  const words = metric.unit === "s" ? { more: "slower", less: "faster" } : undefined;
  // Its ends are rounded outwards, as `sonde compare` does.
  const hasInterval = percent !== null && low !== null && high !== null;
  return (
    <>
      <td class="figure">{formatWeight(change.before, metric)}</td>
      <td class="figure">{formatWeight(change.after, metric)}</td>
      <td class="figure change">
        {percent === null ? change.after > 0 && "new" : signed(percent, 1)}
      </td>
      <td class="figure hint">
        {hasInterval && `${signed(Math.floor(low))} to ${signed(Math.ceil(high))}`}
      </td>
      <td>
        <span class="interval">
          {hasInterval && <span style={{ left: place(low), right: place(-high) }} />}
          {hasInterval && <i style={{ left: place(percent) }} />}
        </span>
      </td>
      <td class="change">{verdict !== "same" && (words?.[verdict] ?? verdict)}</td>
    </>
  );
}

function Changes({ data }: { data: Compared }) {
  const { comparison, count } = data;
  const least = LEAST_SHARE * Math.max(comparison.whole.before, comparison.whole.after);
  const rows = data.rows.filter((row) => Math.max(row.before, row.after) >= least);
  const [metric] = data.metrics;
  return (
    <div class="scroll comparison">
      {comparison.warnings.map((text) => (
        <Notice key={text} tone="warning">
          {text}
        </Notice>
      ))}
      <p class="hint" role="status">
        {!comparison.changed && <b>No change beyond noise. </b>}
        {comparison.coverage}
      </p>
      <table class="section-table" aria-label="Changes">
        <thead>
          <tr>
            <th class="words">Function</th>
            <th class="words">Module</th>
            {["Before", "After", "Change", "Interval", "", ""].map((title, i) => (
              <th key={i} class="figure">
                {title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          <tr class={comparison.whole.verdict}>
            <td colSpan={2}>
              <b>Whole program</b>
            </td>
            <ChangeCells change={comparison.whole} metric={metric} />
          </tr>
          {rows.map((row, i) => (
            <tr key={i} class={row.verdict}>
              <td class="words" title={row.function}>
                <a href={linkToSearch(row.function)}>{row.function}</a>
              </td>
              <td class="words hint">{row.module}</td>
              <ChangeCells change={row} metric={metric} />
            </tr>
          ))}
        </tbody>
      </table>
      {count > rows.length && (
        <p class="hint">{formatCount(count - rows.length)} smaller functions are left out.</p>
      )}
    </div>
  );
}

function Differences({ before }: { before: string[] }) {
  const root = useRoute().get("root");
  const box = useRef<HTMLDivElement>(null);
  const { width } = useSize(box);
  const [level, setLevel] = useState(0);
  const columns = clamp(Math.ceil(width / 100) * 100, 100, 8000);
  const view = useView<Flame>(
    "flame",
    width ? { before, root, width: columns, ...levelsFrom(level) } : null,
  );
  const zoom = (id: string) => go({ root: id || null });
  return (
    <div ref={box} class="pane differences">
      {view.data ? (
        <>
          <FlameCanvas
            data={view.data}
            hanging={false}
            busy={view.stale}
            onLevel={setLevel}
            onZoom={zoom}
            onOpen={(frame) => openFunction("source", frame.function_id)}
          />
          <FlameFooter data={view.data} root={root} onZoom={zoom} />
        </>
      ) : (
        <Pending of={view} />
      )}
    </div>
  );
}

export function Compare() {
  const route = useRoute();
  const before = route.getAll("before");
  const view = useView<Compared>(
    "compare",
    before.length ? { before, after: route.getAll("after") } : null,
  );
  const body = () => {
    if (!before.length)
      return (
        <p class="hint comparison">
          Add a run from before the change. Several on each side show how much runs vary.
        </p>
      );
    if (!view.data) return <Pending of={view} />;
    return (
      <>
        <Changes data={view.data} />
        <Differences before={before} />
      </>
    );
  };
  return (
    <div class="pane">
      <div class="toolbar">
        <Runs side="before" title="Before" />
        <Runs side="after" title="After" />
      </div>
      {body()}
    </div>
  );
}
