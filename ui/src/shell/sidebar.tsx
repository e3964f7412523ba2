import { useState } from "preact/hooks";
import { useAction } from "../api/hooks";
import type { Project, Result } from "../api/types";
import { baseName, formatCount } from "../format";
import { linkTo, useRoute } from "../route";
import { Icon, IconButton, Logo } from "../widgets/icon";
import { pointOf, showMenu } from "../widgets/overlays";
import { Problem } from "../widgets/states";
import { ThemeButton } from "../widgets/theme-button";
import { askForProject, housekeepingMenu } from "./housekeeping";
import { signOut } from "./sign-in";
import { useWorkspace } from "./workspace";

const FIRST_RESULTS = 12;

export function ResultIcon({ result }: { result: Result }) {
  if (result.state === "running") return <span class="pulse" role="img" aria-label="Running" />;
  return <Icon name={result.state === "damaged" ? "warning" : "chart"} />;
}

/** Drops the program's folder, and the shell's quotes around it. */
const shorten = (command: string) =>
  command.replace(/^(?:'[^']*'|\\.|\S)+/, (program) =>
    baseName(program.replace(/'([^']*)'|\\(.)/g, "$1$2")),
  );

function ResultItem({ result }: { result: Result }) {
  const current = useRoute().get("result") === result.path;
  return (
    <li class="item">
      <a
        href={linkTo({ result: result.path })}
        aria-current={current ? "page" : undefined}
        title={result.reason ?? result.command ?? ""}
      >
        <ResultIcon result={result} />
        <span class="name">{result.name}</span>
        <span class="name hint">
          {result.state === "damaged" ? "damaged" : shorten(result.command ?? "")}
        </span>
      </a>
      <IconButton
        icon="more"
        label={`Actions for ${result.name}`}
        onClick={(event) => showMenu(pointOf(event), housekeepingMenu("result", result))}
      />
    </li>
  );
}

function ProjectItem({ project, results }: { project: Project; results: Result[] }) {
  const route = useRoute();
  const [most, setMost] = useState(FIRST_RESULTS);
  const shown = results.filter((result, i) => i < most || result.path === route.get("result"));
  return (
    <li>
      <div class="item project">
        <a
          href={linkTo({ configure: project.path })}
          aria-current={route.get("configure") === project.path ? "page" : undefined}
          title={project.path}
        >
          <Icon name="folder" />
          <span class="name">{project.name}</span>
        </a>
        {project.path && (
          <IconButton
            icon="more"
            label={`Actions for ${project.name}`}
            onClick={(event) => showMenu(pointOf(event), housekeepingMenu("project", project))}
          />
        )}
      </div>
      <ul>
        {shown.map((result) => (
          <ResultItem key={result.path} result={result} />
        ))}
        {shown.length < results.length && (
          <li>
            <button class="quiet" onClick={() => setMost(most * 10)}>
              {formatCount(results.length - shown.length)} older…
            </button>
          </li>
        )}
      </ul>
    </li>
  );
}

export function Sidebar() {
  const { server, listing } = useWorkspace();
  const { error, run } = useAction();
  const byProject = new Map<string, Result[]>(listing.projects.map(({ path }) => [path, []]));
  for (const result of listing.results) byProject.get(result.project)?.push(result);
  return (
    <nav class="sidebar" aria-label="Projects">
      <a class="brand" href="#">
        <Logo />
        sonde
      </a>
      <header>
        <h2>Projects</h2>
        <IconButton icon="plus" label="Add a project" onClick={askForProject} />
      </header>
      <ul class="scroll">
        {listing.projects.map((project) => (
          <ProjectItem
            key={project.path}
            project={project}
            results={byProject.get(project.path) ?? []}
          />
        ))}
        {!listing.projects.length && <li class="hint">No projects yet.</li>}
        {listing.truncated && (
          <li class="hint">
            There are more than can be listed. Give the server a smaller data directory.
          </li>
        )}
      </ul>
      <Problem message={error} />
      <footer>
        <span class="name hint gap" title={`sonde ${server.version}, running as ${server.user}`}>
          {server.host}
        </span>
        <ThemeButton />
        <IconButton icon="leave" label="Sign out" onClick={() => run(signOut)} />
      </footer>
    </nav>
  );
}
