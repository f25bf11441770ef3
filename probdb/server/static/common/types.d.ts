// The shapes that the modules share. Those of the server's answers are described in /openapi.json.

type Child = Node | string | false | 0 | null | undefined;
type Children = (Child | Child[] | Child[][])[];
type Attributes = Record<string, string | number | boolean | null | undefined | ((event: never) => unknown)>;
type Point = number[];
type Cell = string | number | bigint | boolean | null;
type Rows = Uint32Array;

interface Column {
  name: string;
  values: ArrayLike<Cell>;
  isNumber: boolean;
  isInteger: boolean;
  role: string;
  measure?: string;
  of?: string;
  isMeasure: boolean;
  /** A p or q value, or its logarithm: the smaller, the stronger. */
  isP: boolean;
}

/** How the server splits a result into maps. */
interface Maps {
  problem?: string;
  region: string | null;
  atlas: string | null;
  keys: string[];
  labels: string[];
}

interface Provenance {
  program?: string;
  parameters?: Record<string, string | number | boolean>;
  question?: string;
  largest_beyond_seed?: Record<string, number>;
  [option: string]: unknown;
}

interface Frame {
  /** The id under which the server keeps the whole result. */
  id: string | null;
  columns: Column[];
  rows: number;
  warnings: string[];
  notes: string[];
  methods: string;
  provenance: Provenance;
  named(name?: string | null): Column | undefined;
  find(measure: string, of?: string): Column | undefined;
  axes?: Column[];
  numbers: Column[];
  usual?: Column;
  rankedBy?: Column;
  maps: Maps | null;
  /** Of several maps, the number of each row's. */
  mapOfRow?: ArrayLike<Cell>;
}

interface Grid {
  matrix: number[][];
  shape: number[];
}

interface Table {
  name: string;
  kind: string;
  description: string;
  rows: number;
  columns: { name: string }[];
  probability: string | null;
  choice: string | null;
}

interface QueryOption {
  name: string;
  type: "str" | "bool" | "int" | "float";
  default: Cell;
  description: string;
  shapes_plan: boolean;
}

interface Catalog {
  name: string;
  version: string;
  grid: Grid;
  sources: Record<string, string[]>;
  tables: Table[];
  relations: { name: string; columns: string[]; description: string }[];
  words: Record<string, string[]>;
  grades: Record<string, number>;
  options: QueryOption[];
}

interface Publication {
  name: string;
  description: string;
  live: boolean;
  stale: boolean;
  parameters: Record<string, string | null>;
}

type Language = "datalog" | "sql";

/** Parameters and options are text as it was typed. A box that is ticked is "1". */
interface Question {
  language: Language;
  text: string;
  params: Record<string, string>;
  options: Record<string, string>;
  /** The id of a file that the query reads as the relation Image. */
  image?: string;
}

interface Known {
  catalog: Catalog;
  functions: { name: string; parameters: string[]; description: string; kind: string }[];
  published: Publication[];
  examples: (Omit<Question, "options"> & { title: string; evidence: boolean })[];
  names: Record<string, string[]>;
}

interface Problem {
  message: string;
  kind?: string;
  hint?: string | null;
  file?: string | null;
  line?: number | null;
  column?: number | null;
  warnings?: string[];
}

/** What ties a request to the bar that shows its progress and can stop it. */
interface Job {
  name: string;
  signal: AbortSignal;
  report(description: string, done?: number | null, total?: number | null): void;
}

/** A term, topic, concept, region or network by its name; or, of the kind "at", a point as "x,y,z". */
interface Subject {
  kind: string;
  name: string;
  source?: string;
}

/** A file that the server keeps. */
interface Upload {
  id: string;
  name: string;
}
