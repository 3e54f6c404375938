// The transport of a replay. A drive's updates have no `replay`, and so show none of this.

const JUMPS = { ArrowLeft: -5, ArrowRight: 5, ",": -0.1, ".": 0.1 }; // s

const $ = (id) => document.getElementById(id);
let replay, wanted, dragging;

function clock(seconds) {
  const tenths = Math.round(seconds * 10);
  return `${Math.floor(tenths / 600)}:${((tenths % 600) / 10).toFixed(1).padStart(4, "0")}`;
}

// A drag makes more events than the server takes, so a seek waits here for the next update.
export function showReplay(news, send) {
  if (!replay) offerControls(send);
  replay = news;
  const time = wanted ?? news.time;
  if (wanted !== undefined) send(`seek ${wanted.toFixed(3)}`);
  wanted = undefined;

  Object.assign(document.documentElement.dataset, { replay: news.playing ? "playing" : "paused", seeking: news.seeking });
  document.title = `Replay of ${news.name}`;
  $("replay-name").textContent = news.name;
  $("play").ariaLabel = news.playing ? "Pause" : "Play";
  $("clock").textContent = `${clock(time)} / ${clock(news.stop)}`;
  Object.assign($("timeline"), { min: news.start, max: news.stop });
  if (!dragging) $("timeline").value = time;
}

function offerControls(send) {
  const toggle = () => send(replay.playing ? "pause" : "play");
  $("play").onclick = toggle;
  $("timeline").oninput = () => (wanted = $("timeline").valueAsNumber);
  $("timeline").onpointerdown = () => (dragging = true);
  for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (dragging = false));
  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.altKey || event.metaKey || !(event.key === " " || event.key in JUMPS)) return;
    event.preventDefault();
    if (event.key !== " ") wanted = Math.max((wanted ?? replay.time) + JUMPS[event.key], 0);
    else if (!event.repeat) toggle();
  });
  $("lost").querySelector("h2").textContent = "The replay has stopped";
  $("lost").querySelector("p").textContent = "This page has lost contact with it.";
}
