import { useState } from "preact/hooks";
import { useGet } from "../api/hooks";
import type { Head, Summary, Values } from "../api/types";
import { formatCount, formatSeconds, formatShare, formatWeight, shareOf } from "../format";
import { go } from "../route";
import { type Choices, SearchBox, Select, Toggle } from "../widgets/fields";
import { Icon, IconButton } from "../widgets/icon";
import { closeOverlay, type Point, pointOf, Popover, showOverlay } from "../widgets/overlays";
import { Empty, Pending } from "../widgets/states";
import { addFilter, clearFilters, parseSpan, useSelection } from "./selection";
import { spanKeys } from "./spans";

const KEYS: Choices = [
  ["module", "Module"],
  ["thread", "Thread"],
  ["process", "Process"],
  ["function", "Function"],
  ["source_file", "Source file"],
  ["cpu", "CPU"],
  ["host", "Host"],
  ["rank", "Rank"],
];

const WAIT_KEYS: Choices = [
  ["wait_kind", "Wait kind"],
  ["object", "Object"],
  ["cores", "Cores idle or busy"],
];

const STACK_MODES: Choices = [
  ["all", "All functions"],
  ["user-plus-one", "User functions + 1"],
  ["user-only", "Only user functions"],
];

function FilterPicker({ at, keys }: { at: Point; keys: Choices }) {
  const selection = useSelection();
  const [key, setKey] = useState("module");
  const [search, setSearch] = useState("");
  const view = useGet<Values>("view/values", {
    ...selection,
    key,
    search: search || null,
    limit: 50,
  });
  const { data } = view;
  const choose = (filter: string) => {
    closeOverlay();
    addFilter(selection.filter, filter);
  };
  return (
    <Popover at={at} label="Add a filter">
      <div class="toolbar">
        <Select bare label="Filter by" value={key} choices={keys} onValue={setKey} />
        <SearchBox label="Find a value" value={search} onValue={setSearch} />
      </div>
      <div class="choices" aria-busy={view.stale}>
        {!data && <Pending of={view} />}
        {data?.count === 0 && <Empty title="No such value" />}
        {data?.values.map(({ label, filter, weight }) => (
          <div key={filter} class="choice">
            <button class="menu-item" title={label} onClick={() => choose(filter)}>
              <span class="name">{label}</span>
              <span class="hint">{formatWeight(weight, data.metrics[0])}</span>
            </button>
            <button
              class="quiet"
              aria-label={`Exclude ${label}`}
              onClick={() => choose(filter.replace("=", "!="))}
            >
              Exclude
            </button>
          </div>
        ))}
        {data && data.count > data.values.length && (
          <p class="hint">
            Search to reach the other {formatCount(data.count - data.values.length)}.
          </p>
        )}
      </div>
    </Popover>
  );
}

function Chip({ name, value, remove }: { name: string; value: string; remove: () => void }) {
  return (
    <span class="chip" title={`${name} ${value}`}>
      {name} <b class="name">{value}</b>
      <IconButton icon="close" label={`Remove the filter ${name} ${value}`} onClick={remove} />
    </span>
  );
}

function FilterChip({ filter, all }: { filter: string; all: string[] }) {
  const [, key = "", not = "", value = filter] = /^(.*?)(!?)=(.*)$/s.exec(filter) ?? [];
  const verb = key === "stack" ? (not ? "lacks" : "has") : not ? "is not" : "is";
  return (
    <Chip
      name={`${key.replace("_", " ")} ${verb}`}
      value={value}
      remove={() => go({ filter: all.filter((each) => each !== filter) })}
    />
  );
}

export function FilterBar({ summary, head }: { summary: Summary; head: Head | undefined }) {
  const selection = useSelection();
  const span = parseSpan(selection.time, summary.elapsed_s);
  const filtered = selection.filter.length > 0 || selection.time !== null;
  const [first, ...others] = summary.metrics;
  const events = summary.events.filter((event) => event.samples > 0);
  const metrics: Choices = others.length
    ? others.map(({ key, title }) => [key, title])
    : events.filter(({ name }) => name !== first.title).map(({ name }) => [name, name]);
  const keys = [
    ...KEYS,
    ...(summary.analysis === "threading" ? WAIT_KEYS : []),
    ...spanKeys(summary),
  ];
  const parameter = others.length ? "metric" : "event";
  return (
    <div class="toolbar filter-bar" role="group" aria-label="Filters">
      <button onClick={(event) => showOverlay(<FilterPicker at={pointOf(event)} keys={keys} />)}>
        <Icon name="filter" />
        Filter
      </button>
      {span && (
        <Chip
          name="time"
          value={`${formatSeconds(span.from)} – ${formatSeconds(span.to)}`}
          remove={() => go({ time: null })}
        />
      )}
      {selection.filter.map((filter) => (
        <FilterChip key={filter} filter={filter} all={selection.filter} />
      ))}
      {head && (
        <span class="hint" role="status">
          {filtered
            ? `${formatWeight(head.selected, head.metrics[0])}, ${formatShare(shareOf(head.selected, head.unfiltered))} of all`
            : `All ${formatWeight(head.unfiltered, head.metrics[0])}`}
        </span>
      )}
      {filtered && (
        <button class="quiet" onClick={clearFilters}>
          Clear
        </button>
      )}
      <span class="gap" />
      {(others.length > 0 || events.length > 1) && (
        <Select
          label="Metric"
          value={selection[parameter] ?? ""}
          choices={[["", first.title], ...metrics]}
          onValue={(value) => go({ [parameter]: value || null, sort: null })}
        />
      )}
      <Select
        label="Call stacks"
        value={selection.call_stack_mode ?? "all"}
        choices={STACK_MODES}
        onValue={(mode) => go({ call_stack_mode: mode === "all" ? null : mode, root: null })}
      />
      <Toggle
        label="Inlined functions"
        on={selection.inline !== "0"}
        onValue={(on) => go({ inline: on ? null : 0, root: null })}
      />
    </div>
  );
}

export function NothingSelected({ head }: { head: Head }) {
  if (head.unfiltered > 0) {
    return (
      <Empty icon="filter" title="No samples pass the filters">
        <button onClick={clearFilters}>Clear the filters</button>
      </Empty>
    );
  }
  if (head.running)
    return (
      <Empty icon="chart" title="No samples yet">
        <p>They appear once the program uses the CPU.</p>
      </Empty>
    );
  return (
    <Empty icon="chart" title="This result has no samples">
      <p>Profile a longer run, or choose a shorter sampling interval.</p>
    </Empty>
  );
}
