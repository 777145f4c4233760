// The JSON in the page, as ../parts.h writes it. Durations are nanoseconds or, if a run is not timed, instructions.

type Weight = 'instructions' | 'time';

/** A function: its name, its binary and, if the name is long, a short form. Others refer to it by its index. */
type NameData = [name: string, binary: string, label?: string];

/** Of the command line, without its dashes. */
type OptionData = [name: string, value: string];

interface PageData {
  weight: Weight;
  inlines: boolean;
  /** One, or the old and the new. */
  runs: RunData[];
  change: ChangeData | null;
}

interface RunData {
  title: string;
  path: string;
  format: string;
  timed: boolean;
  input: OptionData[];
  scope: OptionData[];
  max_stack: number;
  notices: Notice[];
  resolution: number;
  clock_note: string;
  /** The first is all of them. */
  threads: ThreadsData[];
  threads_left_out: number;
  stacks_move: boolean;
  slow: SlowData[];
  with_source: boolean;
  sources: SourceData[];
  names: NameData[];
  files: string[];
}

interface Notice {
  kind: 'binary' | 'loss' | 'note';
  subject: string;
  cause: string;
  remedy: string;
}

interface ThreadsData {
  kind: 'all' | 'process' | 'thread';
  pid: number;
  tid: number;
  name: string;
  threads: number;
  real: CostsData;
  inlined: CostsData | null;
  line_count: number;
  /** `owner` is the function whose source has the line. It differs from `real` if it is inlined. */
  lines: [file: number, line: number, real: number, owner: number, instructions: number][];
}

interface CostsData {
  instructions: number;
  duration: number;
  untraced: number;
  off_cpu: number;
  lost: number;
  calls: number;
  function_count: number;
  /** The first ten members of a Row; then the least duration of the first bucket, and the calls in each bucket. */
  rows: number[][];
  top_down: GraphData;
  bottom_up: GraphData;
  edge_count: number;
  /** Caller, callee, instructions and time of each. */
  edges: number[];
}

interface GraphData {
  /**
   * Depth, function, and total instructions and time of each, before its children. A change has old and new of both.
   */
  frames: number[];
  left_out: number;
}

interface SlowData {
  function: string;
  threshold: number;
  slow_calls: number;
  explained_calls: number;
  typical_duration: number | null;
  causes: CauseData[];
  calls: CallData[];
  typical: number;
}

interface CauseData {
  text: string;
  running: boolean;
  calls: number;
  extra: number;
  histogram: [least: number, calls: number][];
}

interface CallData {
  id: string;
  pid: number;
  tid: number;
  duration: number;
  instructions: number;
  lost: number;
  causes: number[];
  /** Depth, function, start and duration of each. */
  slices: number[];
  slices_left_out: number;
}

interface SourceData {
  function: number;
  /** In order, each followed by those that are inlined at it, and with their cost. */
  lines: [
    depth: number,
    owner: number,
    file: number,
    line: number,
    runs: number,
    instructions: number,
    time: number,
    text: string | null,
  ][];
  /** Those that ran. `line` is an index in `lines`, or -1. */
  code: [address: string, line: number, runs: number, time: number, text: string, remark: string][];
  code_left_out: number;
}

type Pair = [old: number, new_: number];

interface ChangeData {
  /** The pattern that it is limited to, if any. */
  function: string;
  timed: boolean;
  instructions: Pair;
  time: Pair;
  names: NameData[];
  function_count: number;
  rows: ChangedRow[];
  graph: GraphData;
  line_count: number;
  lines: ChangedLine[];
  inlined_count: number;
  inlined: {name: number; host: number; instructions: Pair; time: Pair}[];
}

interface ChangedRow {
  name: number;
  calls: Pair;
  instructions: Pair;
  total_instructions: Pair;
  self: Pair;
  total: Pair;
  median: Pair;
  p99: Pair;
}

interface ChangedLine {
  name: number;
  file: string;
  line: Pair;
  instructions: Pair;
  time: Pair;
  text: string | null;
}
