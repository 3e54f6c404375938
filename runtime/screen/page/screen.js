// Asks the runtime for one update after another, and shows each. Text goes in by `textContent` only.

import { showReplay } from "/replay.js";

const PERIOD_MS = 100; // every second frame: the browser shares its processor with the runtime
const FRESH_MS = 400; // an update is shown for this long after it was asked for
const REPLAY_FRESH_MS = 3000; // nobody steers by a replay, and its work may keep the machine busy
const RECONNECT_MS = 250;
const NIGHT_BELOW = 0.15, DAY_ABOVE = 0.25; // the sky's brightness; the gap keeps dusk from flickering
const UNITS = { "km/h": 3.6, mph: 3600 / 1609.344 };
const LIGHTS = ["day / night", "day", "night"]; // not "auto", which could be taken to say who steers
const RECORDING = { on: "Bookmark", bookmarked: "Bookmarked", off: "Not recording" };

const WORDS = {
  starting: ["Starting", "Steer by yourself"],
  off: ["You are steering", "Assist is off"],
  ready: ["You are steering", "Assist is ready: set the cruise control"],
  engaged: ["Assist is steering", "Keep your hands on the wheel"],
  change_left: ["Assist is steering", "Changing lane to the left"],
  change_right: ["Assist is steering", "Changing lane to the right"],
  overridden: ["You are overriding", "Assist steers when you let go"],
  yielding: ["You are steering", "Assist resumes after the blinker"],
  handing_back: ["Assist is letting go", "Steer, or brake"],
  watching: ["As recorded", "The plan is only drawn"],
  ghost: ["The policy is steering", ""],
};

const $ = (id) => document.getElementById(id);
const road = $("road").getContext("2d", { alpha: false });
let socket, asked, hold, expiry;
let keys = [];
let ambient = "day";

function connect() {
  if (document.hidden) return setTimeout(connect, RECONNECT_MS);
  const own = (socket = new WebSocket(`ws://${location.host}/live`));
  own.binaryType = "arraybuffer";
  own.onopen = () => ask(own);
  own.onmessage = ({ data }) => receive(own, new Uint8Array(data));
  own.onclose = () => {
    lose();
    setTimeout(connect, RECONNECT_MS);
  };
}

function ask(own) {
  if (own.readyState !== WebSocket.OPEN) return;
  if (document.hidden) return own.close();
  asked = performance.now();
  own.send("next");
}

// An update is a line of JSON, and then a JPEG unless the camera has stopped.
async function receive(own, bytes) {
  const end = bytes.indexOf(10);
  const status = JSON.parse(new TextDecoder().decode(bytes.subarray(0, end)));
  const jpeg = bytes.subarray(end + 1);
  const picture = jpeg.length ? await createImageBitmap(new Blob([jpeg])) : null;
  const left = asked + (status.replay ? REPLAY_FRESH_MS : FRESH_MS) - performance.now();
  if (own.readyState === WebSocket.OPEN && left > 0) {
    show(status);
    draw(picture, status);
    trustFor(left);
  }
  picture?.close();
  setTimeout(ask, asked + (status.replay?.playing ? PERIOD_MS / 2 : PERIOD_MS) - performance.now(), own);
}

// An animation holds the "lost" sheet off. The browser ends it on another thread, even if this script hangs.
function trustFor(duration) {
  hold?.cancel();
  hold = $("lost").animate({ opacity: [0, 1] }, { duration, easing: "step-end", fill: "forwards" });
  $("lost").ariaHidden = "true";
  clearTimeout(expiry);
  expiry = setTimeout(lose, duration);
}

function lose() {
  hold?.cancel();
  $("lost").ariaHidden = "false";
  Object.assign(document.body.dataset, { state: "lost", steering: false, level: "" });
  for (const id of ["title", "detail", "speed", "what", "action"]) write(id, "");
}

function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // or a screen reader would repeat it
}

function show(status) {
  const { state, steering, alert, car } = status;
  const [title, detail] = WORDS[state];
  Object.assign(document.body.dataset, { state, steering, level: alert?.level ?? "" });
  write("title", title);
  write("detail", status.note ?? detail);
  write("car", `${status.keys.length ? "Simulator · " : ""}${status.platform.replaceAll("_", " ") || "Unknown car"}`);
  if (status.replay) showReplay(status.replay, press);

  $("collision").hidden = !status.collision;
  $("alert").hidden = !alert;
  write("what", alert?.what ?? "");
  write("action", alert?.action ?? "");

  const unit = localStorage.unit in UNITS ? localStorage.unit : "km/h";
  write("speed", car ? `${Math.round(Math.abs(car.speed) * UNITS[unit])}` : "–");
  write("unit", unit);
  $("wheel").style.rotate = `${-(car?.steering_angle ?? 0).toFixed(2)}rad`;
  for (const [side, sign] of [["left", 1], ["right", -1]]) {
    $(side).classList.toggle("blinking", car?.blinker === sign);
    $(side).classList.toggle("occupied", Boolean(car?.[`blind_${side}`]));
  }

  if (status.brightness !== null && status.brightness < NIGHT_BELOW) ambient = "night";
  if (status.brightness > DAY_ABOVE) ambient = "day";
  const light = LIGHTS.includes(localStorage.light) ? localStorage.light : LIGHTS[0];
  document.documentElement.dataset.light = light === LIGHTS[0] ? ambient : light;
  write("light", light);

  $("bookmark").hidden = !status.recording;
  $("bookmark").dataset.recording = status.recording;
  write("bookmark", RECORDING[status.recording] ?? "");

  if (status.keys.length !== keys.length) offerKeys(status.keys);
}

function draw(picture, { path, steering }) {
  $("road").hidden = !picture;
  $("no-picture").hidden = Boolean(picture);
  if (!picture) return;

  // The canvas has the screen's resolution, up to a point, so that the path is sharp on a small picture.
  const width = Math.max(picture.width, Math.min(Math.round(innerWidth * devicePixelRatio), 1280));
  const height = Math.round((width * picture.height) / picture.width);
  if (road.canvas.width !== width || road.canvas.height !== height) Object.assign(road.canvas, { width, height });
  road.drawImage(picture, 0, 0, width, height);
  if (path.length < 2) return;

  const [left, right] = [0, 1].map((side) => path.map((rung) => [rung[side][0] * width, rung[side][1] * height]));
  const colour = getComputedStyle(document.body).getPropertyValue("--path");
  const fade = (near, far) => {
    const gradient = road.createLinearGradient(0, height, 0, Math.min(left.at(-1)[1], height - 1));
    gradient.addColorStop(0, colour + near);
    gradient.addColorStop(1, colour + far);
    return gradient;
  };
  const trace = (points) => {
    road.beginPath();
    for (const point of points) road.lineTo(...point);
  };
  // Filled while assist follows it, and only outlined while it is a suggestion.
  road.fillStyle = steering ? fade("a0", "38") : fade("24", "08");
  trace([...left, ...right.toReversed()]);
  road.fill();
  Object.assign(road, { strokeStyle: fade(steering ? "ff" : "b0", "48"), lineWidth: width / 300, lineJoin: "round" });
  for (const edge of [left, right]) {
    trace(edge);
    road.stroke();
  }
}

function offerKeys(offered) {
  keys = offered;
  $("keys").hidden = !keys.length;
  $("keys").replaceChildren(
    ...keys.map(({ cap, label, deed }) => {
      const button = document.createElement("button");
      button.append(Object.assign(document.createElement("kbd"), { textContent: cap }), label);
      button.onclick = () => press(deed);
      return button;
    }),
  );
}

function press(deed) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(deed);
}

$("bookmark").onclick = () => press("bookmark");
onkeydown = (event) => {
  const offered = $("bookmark").hidden ? keys : [...keys, { cap: "B", deed: "bookmark" }];
  const key = offered.find(({ cap }) => cap === event.key.toUpperCase());
  if (key && !(event.repeat || event.ctrlKey || event.altKey || event.metaKey)) press(key.deed);
};
$("speedometer").onclick = () => (localStorage.unit = $("unit").textContent === "mph" ? "km/h" : "mph");
$("light").onclick = () => (localStorage.light = LIGHTS[(LIGHTS.indexOf($("light").textContent) + 1) % LIGHTS.length]);

connect();
