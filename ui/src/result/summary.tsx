/** The cards of the Summary, which the HTML report shows too. */
import type { ComponentChildren } from "preact";
import type { Band, Head, Hotspot, Summary, Utilization } from "../api/types";
import {
  capitalize,
  formatBytes,
  formatCount,
  formatPlace,
  formatSeconds,
  formatShare,
  formatWeight,
  plural,
  shareOf,
  weightOf,
} from "../format";
import { Icon } from "../widgets/icon";
import { Notice, Prose } from "../widgets/states";
import { Weight } from "../widgets/weight";

const SAMPLERS: Record<string, string> = {
  hardware: "Hardware event-based sampling",
  clock: "User-mode sampling (perf clock)",
  ptrace: "User-mode sampling (ptrace)",
};

export function Card({
  title,
  wide,
  aside,
  children,
}: {
  title: string;
  wide?: boolean;
  aside?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class={wide ? "card wide" : "card"} aria-label={title}>
      <header>
        <h2>{title}</h2>
        {aside}
      </header>
      {children}
    </section>
  );
}

type Fact = [name: string, value: ComponentChildren];

export function Facts({ facts }: { facts: Fact[] }) {
  return (
    <dl class="facts">
      {facts.map(([name, value], i) =>
        value ? (
          <div key={i}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ) : null,
      )}
    </dl>
  );
}

function describeEnd({ running, signal, exit_status }: Summary) {
  if (running) return "still running";
  if (signal !== null) return `ended by signal ${signal}`;
  return exit_status === null ? "" : `exit status ${exit_status}`;
}

/** Its samples are sums of allocations, so their number says nothing. */
const isOfMemory = (summary: Summary) => summary.sampler === "agent";

export function Figures({ summary }: { summary: Summary }) {
  const { average_cpus: average = null, cpus_allowed: allowed = null } = summary.utilization ?? {};
  const [metric] = summary.metrics;
  // An event that is shown alone has only its own samples.
  const { samples } = summary.events.find(({ name }) => name === metric.title) ?? summary;
  const figures = [
    (summary.elapsed_s > 0 || !summary.info.imported) && [
      "Elapsed time",
      formatSeconds(summary.elapsed_s),
      summary.paused_s ? `${formatSeconds(summary.paused_s)} paused` : describeEnd(summary),
    ],
    [
      metric.title,
      formatWeight(weightOf(summary, metric.key) ?? summary.selected, metric),
      isOfMemory(summary) ? "" : plural(samples, "sample"),
    ],
    average !== null && [
      "CPU utilization",
      allowed ? formatShare(average / allowed) : average.toFixed(2),
      allowed ? `${average.toFixed(2)} of ${plural(allowed, "CPU")}` : "CPUs on average",
    ],
    summary.cpi !== null && ["CPI rate", summary.cpi.toFixed(3), "cycles per instruction"],
    summary.threads > 0 && [
      "Threads",
      formatCount(summary.threads),
      `in ${plural(summary.processes, "process", "processes")}`,
    ],
  ];
  return (
    <dl class="figures wide">
      {figures.map(
        (figure) =>
          figure && (
            <div key={figure[0]}>
              <dt>{figure[0]}</dt>
              <dd>{figure[1]}</dd>
              <dd class="hint">{figure[2]}</dd>
            </div>
          ),
      )}
    </dl>
  );
}

export function Warnings({ head }: { head: Head }) {
  // Until a run ends, they would say that it is partial and short.
  if (head.running || !head.warnings.length) return null;
  return (
    <div class="wide notices">
      {head.warnings.map((text) => (
        <Notice key={text} tone="warning">
          {text}
        </Notice>
      ))}
    </div>
  );
}

export function Hotspots({
  head,
  hotspots,
  link,
}: {
  head: Head;
  hotspots: Hotspot[];
  link?: (hotspot: Hotspot) => string | undefined;
}) {
  const [metric] = head.metrics;
  const rest = hotspots.reduce(
    (left, hotspot) => left - (weightOf(hotspot, metric.key) ?? 0),
    head.selected,
  );
  const weight = (value: number | null) => (
    <Weight value={value} share={shareOf(value, head.selected)} metric={metric} />
  );
  return (
    <div class="table plain" role="grid" aria-label="Hotspots">
      <div class="row header" role="row">
        <span class="label" role="columnheader">
          Function
        </span>
        <span class="weight" role="columnheader">
          {metric.title}
        </span>
        <span class="module" role="columnheader">
          Module
        </span>
        <span class="module" role="columnheader">
          Source
        </span>
      </div>
      {hotspots.map((hotspot, i) => (
        <div key={i} class="row" role="row">
          <span class="label" role="gridcell">
            <a class="name" href={link?.(hotspot)} title={hotspot.function ?? ""}>
              {hotspot.label}
            </a>
          </span>
          {weight(weightOf(hotspot, metric.key))}
          <span class="module" role="gridcell" title={hotspot.module ?? ""}>
            {hotspot.module}
          </span>
          <span class="module" role="gridcell" title={hotspot.source_file ?? ""}>
            {formatPlace(hotspot.source_file, hotspot.line)}
          </span>
        </div>
      ))}
      {shareOf(rest, head.selected) > 1e-4 && (
        <div class="row others" role="row">
          <span class="label" role="gridcell">
            [Others]
          </span>
          {weight(rest)}
          <span class="module" />
          <span class="module" />
        </div>
      )}
    </div>
  );
}

const BANDS: Band[] = ["Idle", "Poor", "Ok", "Ideal", "Over"];

export function Histogram({ utilization }: { utilization: Utilization | null }) {
  if (!utilization?.histogram.length) return null;
  const { histogram } = utilization;
  const most = Math.max(...histogram.map((bin) => bin.elapsed_s));
  const labelEvery = Math.ceil(histogram.length / 16);
  const timeIn = (band: Band) =>
    histogram.reduce((sum, bin) => sum + (bin.band === band ? bin.elapsed_s : 0), 0);
  return (
    <Card title="CPU Utilization Histogram">
      <p class="hint">Elapsed time by the number of CPUs in use at once.</p>
      <div class="histogram">
        {histogram.map(({ cpus, last_cpus, band, elapsed_s }, i) => {
          const count = `${cpus < last_cpus ? `${cpus} to ` : ""}${plural(last_cpus, "CPU")}`;
          const text = `${count}: ${formatSeconds(elapsed_s)}${band ? `, ${band}` : ""}`;
          return (
            <div key={cpus} title={text} role="img" aria-label={text}>
              {histogram.length <= 9 && elapsed_s > 0 && (
                <span class="hint">{formatSeconds(elapsed_s)}</span>
              )}
              <div
                class={`band-${band ?? "Over"}`}
                style={{ height: shareOf(elapsed_s, most) * 104 }}
              />
              <span class="axis">
                {i % labelEvery === 0 && cpus}
                {histogram.length <= 5 && band && ` · ${band}`}
              </span>
            </div>
          );
        })}
      </div>
      <p class="bands">
        {BANDS.filter((band) => histogram.some((bin) => bin.band === band)).map((band) => (
          <span key={band} class="legend">
            <span class={`swatch band-${band}`} />
            {band} <span class="hint">{formatSeconds(timeIn(band))}</span>
          </span>
        ))}
      </p>
    </Card>
  );
}

function Checked({ good, children }: { good: boolean; children: ComponentChildren }) {
  return (
    <span class={good ? "verdict good" : "verdict doubtful"}>
      <Icon name={good ? "check" : "warning"} />
      <span>{children}</span>
    </span>
  );
}

export function Trust({ summary }: { summary: Summary }) {
  const { complete, truncated, broken } = summary.stacks;
  const whole = shareOf(complete, complete + truncated + broken);
  const cuts = [
    truncated && `${formatCount(truncated)} truncated`,
    broken && `${formatCount(broken)} broken`,
  ].filter(Boolean);
  const unseen = (seconds: number | null) =>
    seconds && (
      <Checked good={shareOf(seconds, summary.cpu_time_s ?? 0) < 0.05}>
        {formatSeconds(seconds)}
      </Checked>
    );
  return (
    <Card title="How Far to Trust It">
      <Facts
        facts={[
          ["Sampler", summary.sampler && (SAMPLERS[summary.sampler] ?? summary.sampler)],
          [
            "Samples",
            !isOfMemory(summary) && (
              <Checked good={summary.samples >= 100}>{formatCount(summary.samples)}</Checked>
            ),
          ],
          [
            "Lost samples",
            <Checked good={!summary.lost_samples}>
              {summary.lost_samples ? formatCount(summary.lost_samples) : "None"}
            </Checked>,
          ],
          [
            "Rate lowered",
            summary.thinned_samples && (
              <Checked good={false}>{plural(summary.thinned_samples, "sample")} left out</Checked>
            ),
          ],
          [
            "Throttled",
            summary.throttled && (
              <Checked good={false}>{plural(summary.throttled, "time")}</Checked>
            ),
          ],
          [
            "Whole stacks",
            complete + truncated + broken && (
              <Checked good={whole >= 0.95}>{[formatShare(whole), ...cuts].join(", ")}</Checked>
            ),
          ],
          ["Kernel, not sampled", unseen(summary.unsampled_kernel_s)],
          ["Time not sampled", unseen(summary.not_sampled_s)],
          [
            "Recording",
            !summary.running && (
              <Checked good={!summary.partial}>
                {summary.partial ? "Cut short" : "Complete"}
              </Checked>
            ),
          ],
        ]}
      />
      {[...new Set([summary.sampler_reason, ...summary.notes.map((note) => note.text)])].map(
        (text) =>
          text &&
          !summary.warnings.includes(text) && (
            <p key={text} class="hint">
              <Prose text={text} />
            </p>
          ),
      )}
    </Card>
  );
}

export function Events({ summary }: { summary: Summary }) {
  if (summary.events.length < 2) return null;
  return (
    <Card title="Events">
      <Facts
        facts={summary.events.map(({ name, count, samples }) => [
          name,
          `${count === null ? "Not counted" : formatCount(count)} (${plural(samples, "sample")})`,
        ])}
      />
    </Card>
  );
}

export function Marks({ summary }: { summary: Summary }) {
  if (!summary.marks.length) return null;
  return (
    <Card title="Marks">
      <Facts
        facts={summary.marks.slice(0, 50).map(({ name, time_s }) => [name, formatSeconds(time_s)])}
      />
    </Card>
  );
}

export function Platform({ summary }: { summary: Summary }) {
  const { info } = summary;
  const join = (...parts: (string | null | undefined)[]) => parts.filter(Boolean).join(", ");
  return (
    <Card title="Collection and Platform Info" wide>
      <Facts
        facts={[
          ["Command line", summary.command && <code>{summary.command}</code>],
          ["Outcome", capitalize(describeEnd(summary))],
          ["Computer", summary.host],
          ["Operating system", join(info.system, info.kernel && `Linux ${info.kernel}`)],
          [
            "CPU",
            join(
              info.cpu_model,
              info.architecture,
              info.cpus_online && plural(Number(info.cpus_online), "logical CPU"),
            ),
          ],
          ["Result size", formatBytes(summary.result_bytes)],
          ["Collected by", info.version && `sonde ${info.version}`],
        ]}
      />
    </Card>
  );
}
