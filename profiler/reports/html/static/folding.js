// One process's ops, as data.py wrote them, and how they fold into groups.
// A group is {name, ops, depth}: its ops agree on their first `depth` folders.
"use strict";

const MOST_GROUPS = 16;
const BUNDLES = 10;
const MOST_NEIGHBOURS = 6; // on each side

class Ops {
  constructor(data) {
    this.names = data.names;
    this.operands = data.operands;
    const paths = data.paths.map(unpack);
    this.paths = paths.map((path) => path.filter((part) => this.names[part]));
    this.activities = paths.map((path) => this.names[path[1]]);
    this.scopes = paths.map((path) => path.slice(2).map((part) => this.names[part]).join("/"));
    for (const column of ["types", "sites", "places", "build", "inferShape"]) {
      this[column] = unpack(data[column]);
    }
    let op = 0;
    this.edges = unpack(data.edges).map((step) => (op += step % 2 ? (1 - step) / 2 : step / 2));
  }

  everything() {
    return { name: "All ops", ops: [...this.types.keys()], depth: 0 };
  }

  /** The ops that have all of these facts: any of {type, site, activity, scope}. */
  having(facts) {
    const wanted = Object.entries(facts);
    const name = Object.values(facts).filter(Boolean).join(", ") || "other ops";
    return this.where(name, (op) => wanted.every(([key, value]) => this.facts(op)[key] === value));
  }

  /** The ops with a text, in any case, in their facts or in the operands that the page holds. */
  search(term) {
    const texts = (op) => [...Object.values(this.facts(op)), ...(this.operands[op] ?? []).flat()];
    const lower = term.toLowerCase();
    return this.where(`“${term}”`, (op) => texts(op).join("\n").toLowerCase().includes(lower));
  }

  where(name, test) {
    return { name, ops: [...this.types.keys()].filter(test), depth: 0 };
  }

  facts(op) {
    return {
      type: this.names[this.types[op]],
      site: this.names[this.sites[op]],
      activity: this.activities[this.places[op]],
      scope: this.scopes[this.places[op]],
    };
  }

  single(op) {
    return { name: this.names[this.types[op]], ops: [op], depth: 0 };
  }

  path(op) {
    return this.paths[this.places[op]].map((part) => this.names[part]);
  }

  seconds(group) {
    return group.ops.reduce((sum, op) => sum + this.build[op], 0) / 1e6;
  }

  /** Below its phase and scopes, an op is filed under the user's line and then under its type. */
  folder(op, depth) {
    const path = this.paths[this.places[op]];
    return depth < path.length
      ? path[depth]
      : [this.sites[op], this.types[op]][depth - path.length];
  }

  /** The parts of a group of several ops: at least two, and at most MOST_GROUPS. */
  open({ ops, depth }) {
    const scoped = (op) => this.paths[this.places[op]].length > depth;
    for (; ops.length > MOST_GROUPS || ops.some(scoped); depth++) {
      const folders = new Map();
      for (const op of ops) {
        const folder = this.folder(op, depth);
        if (!folders.has(folder)) folders.set(folder, []);
        folders.get(folder).push(op);
      }
      if (folders.size > 1) {
        const group = ([folder, ops]) => ({
          name: this.names[folder] || "other ops",
          ops,
          depth: depth + 1,
        });
        return bundled([...folders].map(group), depth);
      }
      if (folders.has(undefined)) break;
    }
    return bundled(
      ops.map((op) => this.single(op)),
      depth,
    );
  }

  /** The op between those that feed it and those that it feeds. */
  around(op) {
    const [producers, consumers] = [[], []];
    this.forEachEdge((source, target) => {
      if (target === op && source !== op) producers.push(source);
      if (source === op && target !== op) consumers.push(target);
    });
    const side = (ops) => {
      const shown = ops.length > MOST_NEIGHBOURS ? MOST_NEIGHBOURS - 1 : ops.length;
      const others =
        shown < ops.length ? [{ name: "others", ops: ops.slice(shown), depth: 0 }] : [];
      return [...ops.slice(0, shown).map((one) => this.single(one)), ...others];
    };
    return [...side(producers), this.single(op), ...side(consumers)];
  }

  /** The data dependencies among groups, the most numerous first: {from, to, count}. */
  links(groups) {
    const owners = new Int16Array(this.types.length).fill(-1);
    groups.forEach((group, index) => group.ops.forEach((op) => (owners[op] = index)));
    const links = groups.map((_, from) => groups.map((_, to) => ({ from, to, count: 0 })));
    this.forEachEdge((source, target) => {
      const [from, to] = [owners[source], owners[target]];
      if (from >= 0 && to >= 0 && from !== to) links[from][to].count++;
    });
    return links
      .flat()
      .filter((link) => link.count)
      .sort((a, b) => b.count - a.count);
  }

  forEachEdge(visit) {
    for (let at = 0; at < this.edges.length; at += 2) visit(this.edges[at], this.edges[at + 1]);
  }
}

/** Joins neighbours where there are too many groups to draw. */
function bundled(groups, depth) {
  if (groups.length <= MOST_GROUPS) return groups;
  const each = Math.ceil(groups.length / BUNDLES);
  const bundles = [];
  for (let first = 0; first < groups.length; first += each) {
    const members = groups.slice(first, first + each);
    const ops = members.flatMap((group) => group.ops);
    const [from, to] = [members[0].name, members.at(-1).name];
    const alike = members.length > 1 ? `ops ${ops[0] + 1} … ${ops.at(-1) + 1}` : from;
    bundles.push({ name: from === to ? alike : `${from} … ${to}`, ops, depth });
  }
  return bundles;
}
