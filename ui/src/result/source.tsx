/** A function's source beside its assembly, opened at the hottest line. */
import { useEffect, useMemo, useState } from "preact/hooks";
import { post } from "../api/client";
import { useAction } from "../api/hooks";
import type { Hotspot, Source, Summary } from "../api/types";
import { PathField } from "../configure/pickers";
import { baseName, formatWithShare, shareOf, weightOf } from "../format";
import { amend, go, useRoute } from "../route";
import { Select } from "../widgets/fields";
import { IconButton } from "../widgets/icon";
import { Split } from "../widgets/split";
import { Empty, Notice, Pending, Problem, Prose } from "../widgets/states";
import { type Reveal, rowAfterKey, VirtualList } from "../widgets/virtual-list";
import { FrameName } from "../widgets/weight";
import { AssemblyPane } from "./assembly";
import { Cost, costOf, nextPageStart } from "./code-row";
import { NothingSelected } from "./filter-bar";
import { highlight } from "./highlight";
import { linkToView, useSelection, useView } from "./selection";
import { HOTSPOTS } from "./summary-view";

const selectLine = (line: number | undefined) => {
  if (line) amend({ line });
};

const linesByCost = (data: Source) =>
  data.weights
    .filter((each) => costOf(each, data) > 0)
    .sort((a, b) => costOf(b, data) - costOf(a, data));

function Lines({
  data,
  line,
  onPage,
}: {
  data: Source;
  line: number | null;
  onPage: (firstLine: number) => void;
}) {
  const weights = useMemo(() => new Map(data.weights.map((each) => [each.line, each])), [data]);
  const hot = useMemo(() => linesByCost(data), [data]);
  const most = costOf(hot[0], data);

  const [stepped, setStepped] = useState<number>();
  const reveal = useMemo<Reveal>(
    () => ({ index: (line ?? 1) - 1, center: line !== stepped }),
    [line, stepped],
  );
  const header = (
    <div class="row header" role="row">
      <span class="cost" role="columnheader">
        {data.metrics[0].title}
      </span>
      <span class="line" role="columnheader">
        Line
      </span>
      <span class="text" role="columnheader">
        Source
      </span>
    </div>
  );
  return (
    <div class="pane with-map">
      <VirtualList
        class="table code"
        role="grid"
        aria-label="Source"
        count={data.line_count}
        header={header}
        reveal={reveal}
        onKeyDown={(event) => {
          const index = rowAfterKey(event, (line ?? 1) - 1, data.line_count);
          if (index === undefined) return;
          setStepped(index + 1);
          selectLine(index + 1);
        }}
        onRange={(first, end) => {
          const start = nextPageStart(first, end, data.first_line - 1, data.lines.length);
          if (start !== undefined) onPage(start + 1);
        }}
      >
        {(indexes) =>
          indexes.map((index) => (
            <div
              key={index}
              class="row"
              role="row"
              aria-selected={index + 1 === line}
              onMouseDown={() => selectLine(index + 1)}
            >
              <Cost weights={weights.get(index + 1)} head={data} most={most} />
              <span class="line" role="gridcell">
                {index + 1}
              </span>
              <span class="text" role="gridcell">
                {highlight(data.lines[index + 1 - data.first_line] ?? "")}
              </span>
            </div>
          ))
        }
      </VirtualList>
      <div class="heat-map" aria-hidden="true">
        {hot.slice(0, 100).map((each) => (
          <span
            key={each.line}
            title={`Line ${each.line}`}
            onClick={() => selectLine(each.line)}
            style={{
              top: `${((each.line - 1) / data.line_count) * 100}%`,
              opacity: 0.3 + (0.7 * costOf(each, data)) / most,
            }}
          />
        ))}
      </div>
    </div>
  );
}

function Locate({ data, onFound }: { data: Source; onFound: () => void }) {
  const { result } = useSelection();
  const [path, setPath] = useState("");
  const { busy, error, run } = useAction();
  return (
    <form
      class="locate"
      onSubmit={(event) => {
        event.preventDefault();
        run(() => post("sources", { result, file: data.file, path: path.trim() }).then(onFound));
      }}
    >
      <h3>Where is {baseName(data.file ?? "")}?</h3>
      <p class="hint">
        <Prose text={data.message ?? ""} />
      </p>
      <PathField
        label="The file, or a folder that holds it"
        value={path}
        onValue={setPath}
        required
        hint="On the machine that runs sonde. The project remembers it, also for the file's neighbours."
      />
      <Problem message={error} />
      <div>
        <button class="primary" disabled={busy}>
          Use this source
        </button>
      </div>
      <dl class="facts">
        {linesByCost(data)
          .slice(0, 8)
          .map((each) => (
            <div key={each.line}>
              <dt>
                <button type="button" class="quiet" onClick={() => selectLine(each.line)}>
                  Line {each.line}
                </button>
              </dt>
              <dd>{formatWithShare(costOf(each, data), data)}</dd>
            </div>
          ))}
      </dl>
    </form>
  );
}

function SourceBar({ data, line }: { data: Source; line: number | null }) {
  const hot = linesByCost(data);
  const rank = hot.findIndex((each) => each.line === line);
  return (
    <div class="toolbar">
      <h3 class="function">
        <FrameName frame={data.function} />
      </h3>
      {data.files.length > 1 ? (
        <Select
          bare
          label="File"
          value={data.file ?? ""}
          choices={data.files.map((file) => [file, baseName(file)])}
          onValue={(file) => go({ file, line: null })}
        />
      ) : (
        <span class="hint" title={data.path ?? ""}>
          {baseName(data.file ?? "")}
        </span>
      )}
      <span class="gap" />
      {hot.length > 0 && (
        <span class="pager">
          <IconButton
            icon="up"
            label="Hotter line"
            disabled={rank === 0}
            onClick={() => selectLine(hot[Math.max(0, rank - 1)]?.line)}
          />
          {rank < 0 ? "Hot lines" : `Hot line ${rank + 1} of ${hot.length}`}
          <IconButton
            icon="down"
            label="Cooler line"
            disabled={rank + 1 === hot.length}
            onClick={() => selectLine(hot[rank + 1]?.line)}
          />
        </span>
      )}
    </div>
  );
}

/** With none chosen, the hottest that has source, unless that one hardly matters. */
function useFunctionId() {
  const chosen = useRoute().get("function");
  const summary = useView<Summary>("summary", chosen ? null : { limit: HOTSPOTS, ranked: 1 });
  const { data } = summary;
  const matters = (hotspot: Hotspot) =>
    data && shareOf(weightOf(hotspot, data.metrics[0].key), data.selected) >= 0.05;
  const hottest =
    data?.hotspots.find((each) => each.source_file && matters(each)) ??
    data?.hotspots.find((each) => !each.module?.startsWith("[")) ?? // as [kernel], which has no code
    data?.hotspots[0];
  return { id: chosen ?? hottest?.function_id, summary };
}

export function SourceView() {
  const route = useRoute();
  const { id, summary } = useFunctionId();
  const file = route.get("file");
  const [firstLine, setFirstLine] = useState<number>();
  useEffect(() => setFirstLine(undefined), [id, file]);
  const view = useView<Source>(
    "source",
    id ? { function_id: id, file, first_line: firstLine } : null,
  );
  const { data } = view;
  if (!id) return summary.data ? <NothingSelected head={summary.data} /> : <Pending of={summary} />;
  if (!data) {
    return (
      <Pending of={view}>
        {route.has("function") && (
          <a class="button" href={linkToView("source", { function: null })}>
            Show the hottest function
          </a>
        )}
      </Pending>
    );
  }
  const line = Number(route.get("line")) || data.hottest_line;
  const functionId = data.function.function_id;
  const body = () => {
    if (data.status === "missing")
      return <Locate key={data.file} data={data} onFound={view.reload} />;
    if (data.status === "no-lines")
      return (
        <Empty icon="file" title="No source lines">
          <p>
            <Prose text={data.message ?? ""} />
          </p>
        </Empty>
      );
    return (
      <>
        {data.message && (
          <Notice tone={data.status === "doubtful" ? "warning" : "info"}>{data.message}</Notice>
        )}
        <Lines key={data.file} data={data} line={line} onPage={setFirstLine} />
      </>
    );
  };
  return (
    <Split name={data.file ? "source" : "assembly"} share={data.file ? 0.55 : 0.3}>
      <>
        <SourceBar data={data} line={line} />
        {body()}
      </>
      <AssemblyPane
        key={functionId}
        functionId={functionId}
        place={{ source_file: data.file, line }}
        onPlace={(place) => {
          if (place.source_file === data.file) amend({ line: place.line });
          else if (data.files.includes(place.source_file ?? ""))
            amend({ file: place.source_file, line: place.line });
        }}
      />
    </Split>
  );
}
