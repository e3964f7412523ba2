/** What an analysis adds to the Summary: its advice, figures, tables and charts. */
import type { Chart, Finding, Measure, Insight, Section, Unit } from "../api/insights";
import { formatBytes, formatCount, formatDuration, formatSeconds, formatShare } from "../format";
import { CopyButton } from "../widgets/fields";
import { Icon } from "../widgets/icon";
import { Prose } from "../widgets/states";
import { Bar } from "../widgets/weight";
import { Card, Facts } from "./summary";

function formatValue(value: number | string | null, unit: Unit) {
  if (typeof value !== "number") return value ?? "–";
  if (unit === "s") return formatSeconds(value);
  if (unit === "duration") return formatDuration(value);
  if (unit === "bytes") return (value < 0 ? "-" : "") + formatBytes(Math.abs(value));
  if (unit === "share") return formatShare(value);
  return unit === "ratio" ? value.toFixed(2) : formatCount(value);
}

function FindingCard({ finding }: { finding: Finding }) {
  return (
    <section class="card wide finding" aria-label={finding.title}>
      <h2>
        <Icon name="warning" />
        {finding.title}
      </h2>
      <Facts
        facts={[
          ["Evidence", <Prose text={finding.evidence} />],
          ["Threshold", finding.threshold],
          ["Next step", <Prose text={finding.next_step} />],
          [
            "Command",
            finding.command && (
              <span class="next-command">
                <code>{finding.command}</code>
                <CopyButton label="Copy" text={finding.command} />
              </span>
            ),
          ],
        ]}
      />
    </section>
  );
}

function MeasureRow({ measure }: { measure: Measure }) {
  const { title, value, unit, remark, depth, flagged } = measure;
  const note = value === null ? ["Unavailable", remark].filter(Boolean).join(": ") : remark;
  if (measure.key.endsWith("_command") && typeof value === "string")
    return (
      <div>
        <dt>{title}</dt>
        <dd class="words next-command" style={{ gridColumn: "2 / -1" }}>
          <code>{value}</code>
          <CopyButton label="Copy" text={value} />
        </dd>
      </div>
    );
  return (
    <div class={flagged ? "flagged" : undefined}>
      <dt style={{ paddingLeft: depth * 16 }}>{title}</dt>
      <dd class={unit === "text" ? "words" : "figure"}>{formatValue(value, unit)}</dd>
      {unit !== "text" && (
        <dd>{unit === "share" && typeof value === "number" && <Bar share={value} />}</dd>
      )}
      <dd class="hint">{note && <Prose text={note} />}</dd>
    </div>
  );
}

type Link = (name: string) => string;

function SectionTable({ section, link }: { section: Section; link: Link | undefined }) {
  const align = (unit: Unit) => (unit === "text" ? "words" : "figure");
  return (
    <table class="section-table">
      <thead>
        <tr>
          {section.columns.map(({ key, title, unit }) => (
            <th key={key} class={align(unit)}>
              {title}
            </th>
          ))}
        </tr>
      </thead>
      <tbody>
        {section.rows.map((row, i) => (
          <tr key={i}>
            {section.columns.map(({ key, unit }) => {
              const text = formatValue(row[key] ?? null, unit);
              return (
                <td key={key} class={align(unit)} title={text}>
                  {key === "function" && link ? <a href={link(text)}>{text}</a> : text}
                </td>
              );
            })}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function SectionCard({ section, link }: { section: Section; link: Link | undefined }) {
  if (!section.figures.length && !section.rows.length && !section.remark) return null;
  return (
    <Card title={section.title} wide>
      {section.figures.length > 0 && (
        <dl class="measures">
          {section.figures.map((measure) => (
            <MeasureRow key={measure.key} measure={measure} />
          ))}
        </dl>
      )}
      {section.rows.length > 0 && <SectionTable section={section} link={link} />}
      {section.remark && (
        <p class="hint">
          <Prose text={section.remark} />
        </p>
      )}
    </Card>
  );
}

/** Steps, from 0 at the top to 100 at the bottom. */
function outline(values: (number | null)[], low: number, high: number) {
  const height = (value: number) => (100 * (high - value)) / (high - low);
  const steps = values.map((value, i) =>
    value === null ? "" : `${(values[i - 1] ?? null) === null ? `M${i} ` : "V"}${height(value)}h1`,
  );
  return steps.join("");
}

function ChartCard({ chart }: { chart: Chart }) {
  const known = chart.lines.flatMap((line) => line.values).filter((value) => value !== null);
  const low = Math.min(0, ...known);
  const high = Math.max(chart.unit === "share" ? 1 : 0, ...known) || 1;
  const bins = chart.lines[0]?.values.length ?? 0;
  return (
    <Card
      title={`${chart.title} over Time`}
      aside={chart.ignores_filters && <span class="hint">with no filter</span>}
      wide
    >
      <div class="chart">
        <div class="scale hint">
          <span>{formatValue(high, chart.unit)}</span>
          <span>{formatValue(low, chart.unit)}</span>
        </div>
        <svg viewBox={`0 -2 ${bins} 104`} preserveAspectRatio="none" role="img">
          <title>{chart.title}</title>
          {chart.lines.map((line, i) => (
            <path key={line.name} class={`line-${i}`} d={outline(line.values, low, high)} />
          ))}
        </svg>
        <div class="times hint">
          {[0, 0.25, 0.5, 0.75, 1].map((part) => (
            <span key={part}>{formatSeconds(chart.start_s + part * bins * chart.step_s)}</span>
          ))}
        </div>
      </div>
      <p class="bands">
        {chart.lines.map((line, i) => (
          <span key={line.name} class="legend">
            <span class={`swatch line-${i}`} />
            {line.name} <span class="hint">at most {formatValue(line.peak, chart.unit)}</span>
          </span>
        ))}
      </p>
    </Card>
  );
}

/** `link` gives the address of a function's own view. */
export function Insights({ summary, link }: { summary: Insight; link?: Link }) {
  const sections = summary.sections.map((section) => (
    <SectionCard key={section.key} section={section} link={link} />
  ));
  return (
    <>
      {summary.findings.map((finding, i) => (
        <FindingCard key={i} finding={finding} />
      ))}
      {sections.slice(0, 1)}
      {summary.charts.map((chart) => (
        <ChartCard key={chart.title} chart={chart} />
      ))}
      {sections.slice(1)}
    </>
  );
}
