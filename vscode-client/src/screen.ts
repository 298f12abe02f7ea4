import { StringDecoder } from "node:string_decoder";

const SLICE = 16 * 1024;
const MOST_PENDING = 512 * 1024;
// A full-screen program's first replay can be long, and needs its start.
const MOST_PENDING_AT_FIRST = 3 * 2 ** 20;
const KEPT_OF_FLOOD = 8 * 1024;
// Requests for the cursor's place, the terminal's kind, modes, size and colours.
const QUERIES =
  // eslint-disable-next-line no-control-regex
  /\x1b(?:\[[>=?]?[\d;]*(?:[cn]|\$p)|\[>0?q|\[\?u|\[1[468]t|\][\d;]+\?(?:\x07|\x1b\\)|P[$+]q.*?\x1b\\)/g;

/** Turns a command's log into writes that the editor can keep up with. */
export class Screen {
  /** In the log, of the next byte that is expected. */
  offset?: number;
  private decoder = new StringDecoder();
  private pending = "";
  private mostPending = MOST_PENDING_AT_FIRST;
  private replayEnd = 0;
  private onPipes = false;
  private drawing = false;

  /** `write` settles when the editor is ready for more. */
  constructor(private readonly write: (text: string) => Promise<unknown>) {}

  /** Nothing is drawn until the replay is all here. */
  hold(): void {
    this.replayEnd = Infinity;
  }

  release(replayEnd: number, onPipes: boolean): void {
    this.replayEnd = replayEnd;
    this.onPipes = onPipes;
    this.flush();
  }

  /** False when output comes faster than it can be drawn, and some was left out. */
  add(offset: number, data: Buffer): boolean {
    const expected = this.offset ?? offset;
    if (offset > expected) this.skip();
    this.pending += this.decoder.write(data.subarray(Math.max(0, expected - offset)));
    this.offset = Math.max(expected, offset + data.length);
    const keepsUp = this.pending.length <= this.mostPending;
    if (!keepsUp) {
      const tail = this.pending.slice(-KEPT_OF_FLOOD);
      this.pending = aside("output skipped") + tail.slice(tail.indexOf("\n") + 1);
    }
    this.flush();
    return keepsUp;
  }

  say(words: string): void {
    this.pending += aside(words);
    this.flush();
  }

  /** Above a replay that is being held. */
  sayFirst(words: string): void {
    this.pending = aside(words) + this.pending;
  }

  dispose(): void {
    this.pending = "";
  }

  private skip(): void {
    this.decoder = new StringDecoder();
    this.pending += aside("output skipped");
  }

  private flush(): void {
    if ((this.offset ?? 0) < this.replayEnd) return;
    // The terminal would answer them, and the process would take the answers for keys.
    if (this.replayEnd) this.pending = this.pending.replace(QUERIES, "");
    this.replayEnd = 0;
    if (this.drawing || !this.pending) return;
    const splitsCharacter = (this.pending.codePointAt(SLICE - 1) ?? 0) > 0xffff;
    const slice = this.pending.slice(0, splitsCharacter ? SLICE + 1 : SLICE);
    this.pending = this.pending.slice(slice.length);
    if (this.pending.length < MOST_PENDING) this.mostPending = MOST_PENDING;
    this.drawing = true;
    const next = () => {
      this.drawing = false;
      this.flush();
    };
    this.write(this.onPipes ? slice.replace(/\r?\n/g, "\r\n") : slice).then(next, next);
  }
}

function aside(words: string): string {
  return `\x18\x1b[0m\r\n\x1b[2m[${words}]\x1b[0m\r\n`;
}
