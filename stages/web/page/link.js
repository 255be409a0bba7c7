// The WebSocket. The server sends an update only when the page has room, so each is answered with "shown".

const FIRST_RETRY = 200; // milliseconds
const LAST_RETRY = 2500; // the command waits twice that for a page to come back
const SILENCE = 6000; // the server says something twice a second

export class Link {
  #socket;
  #watchdog;
  #retry = FIRST_RETRY;
  #queue = Promise.resolve();

  /** `onUpdate(header, bitmap)` gets each update in order, and `onDown()` hears when none can come.
   *  `onRejected(reason)` hears why a server that is there will not take this page. */
  constructor({ onOpen, onUpdate, onDown, onRejected }) {
    Object.assign(this, { onOpen, onUpdate, onDown, onRejected, wanted: true });
    this.#connect();
  }

  send(order) {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(order));
  }

  #connect() {
    const address = new URL("socket", location.href);
    address.protocol = address.protocol.replace("http", "ws");
    const socket = (this.#socket = new WebSocket(address));
    socket.binaryType = "arraybuffer";
    let opened = false;
    socket.onopen = () => {
      opened = true;
      this.#retry = FIRST_RETRY;
      this.onOpen();
    };
    socket.onmessage = ({ data }) => this.#enqueue(() => this.#take(data));
    socket.onclose = async () => {
      this.#enqueue(() => this.onDown());
      if (!opened) await this.#askWhy();
      if (this.wanted) setTimeout(() => this.#connect(), this.#retry);
      this.#retry = Math.min(1.3 * this.#retry, LAST_RETRY);
    };
  }

  /** A browser hides the answer to a WebSocket that was refused, but not to a plain request for the same address. */
  async #askWhy() {
    const answer = await fetch("socket", { signal: AbortSignal.timeout(LAST_RETRY) }).catch(() => null);
    if (answer?.status === 403) this.wanted = false;
    this.onRejected([403, 503].includes(answer?.status) ? await answer.text() : "");
  }

  #enqueue(work) {
    this.#queue = this.#queue.then(work).catch(reportError);
  }

  async #take(data) {
    clearTimeout(this.#watchdog);
    const end = 4 + new DataView(data).getUint32(0);
    const header = JSON.parse(new TextDecoder().decode(data.slice(4, end)));
    try {
      const jpeg = header.picture && new Blob([data.slice(end)], { type: "image/jpeg" });
      this.onUpdate(header, jpeg && (await createImageBitmap(jpeg)));
    } finally {
      // A hidden tab gets no animation frames, so it costs the run nothing.
      requestAnimationFrame(() => {
        this.send({ do: "shown" });
        clearTimeout(this.#watchdog);
        this.#watchdog = setTimeout(() => this.onDown(), SILENCE);
      });
    }
  }
}
