"use strict";
// Decoding of packed clips (see packing.py), and drawing on canvases.

const COLOURS = { participant: [226, 105, 28], other: [128, 138, 152], track: [42, 127, 212] };
const UNSEEN = 65535, UNKNOWN = 255;

const css = rgb => `rgb(${rgb.join()})`;
const themed = name => getComputedStyle(document.body).getPropertyValue(name);
const rounded = value => Number.isInteger(value) ? String(value)
  : Math.abs(value) < 1e-3 ? value.toExponential(1) : value.toFixed(Math.abs(value) < 100 ? 3 : 1);

/** Bytes start to stop of base64 text, without decoding the rest. */
function bytes(text, start, stop) {
  const skip = start % 3;
  const raw = atob(text.slice((start - skip) / 3 * 4, Math.ceil(stop / 3) * 4));
  return Uint8Array.from(raw.slice(skip, skip + stop - start), letter => letter.charCodeAt(0));
}

/** Clip n as its frames and tracks; a track's points hold [x, y], or null where it is unseen. */
function unpack(clips, n) {
  let firstTrack = 0, firstPoint = 0;
  for (let before = 0; before < n; before++) {
    const count = clips.idLists[clips.ids[before]].length;
    firstTrack += count;
    firstPoint += count * clips.keys[before];
  }
  const ids = clips.idLists[clips.ids[n]], keys = clips.keys[n];
  const levels = new DataView(bytes(clips.points, 4 * firstPoint, 4 * (firstPoint + ids.length * keys)).buffer);
  const [shades, flags] = [clips.shades, clips.flags].map(text => bytes(text, firstTrack, firstTrack + ids.length));
  const bounds = clips.bounds.slice(4 * n, 4 * n + 4);
  const point = index => levels.getUint16(4 * index, true) === UNSEEN ? null : [0, 1].map(axis =>
    bounds[axis] + (bounds[axis + 2] - bounds[axis]) * levels.getUint16(4 * index + 2 * axis, true) / (UNSEEN - 1));
  const frames = Array.from({ length: keys }, (_, k) =>
    clips.first[n] + clips.step[n] * Math.round(k * (clips.lengths[n] - 1) / Math.max(keys - 1, 1)));
  const tracks = ids.map((id, p) => ({
    id,
    points: frames.map((_, k) => point(p * keys + k)),
    colour: shades[p] === UNKNOWN ? COLOURS.track
      : COLOURS.other.map((low, c) => Math.round(low + (COLOURS.participant[c] - low) * shades[p] / 100)),
    shaded: shades[p] !== UNKNOWN,
    wrong: flags[p] !== UNKNOWN && (flags[p] > 50) !== (shades[p] > 50),
  }));
  return { name: clips.names[n], label: clips.labels[n], frames, tracks, bounds };
}

/** The part of a clip around the frames first to last. Given a track's id, it is picked out and framed. */
function excerpt(clip, first, last, id) {
  const start = Math.max(clip.frames.findLastIndex(frame => frame <= first), 0);
  const stop = clip.frames.findIndex(frame => frame >= last) + 1 || clip.frames.length;
  const picked = clip.tracks.length > 1 && clip.tracks.some(track => track.id === id);
  const tracks = clip.tracks.map(track => ({
    ...track,
    points: track.points.slice(start, stop),
    ...picked && { colour: track.id === id ? COLOURS.participant : COLOURS.other, shaded: false },
  }));
  const points = tracks.filter(track => !picked || track.id === id).flatMap(track => track.points).filter(Boolean);
  const bounds = !points.length ? clip.bounds : [Math.min, Math.max].flatMap(pick =>
    [0, 1].map(axis => points.reduce((best, point) => pick(best, point[axis]), points[0][axis])));
  return { ...clip, frames: clip.frames.slice(start, stop), tracks, bounds, picked };
}

/** The clip as seen through a homography, given by rows. */
function transformed(clip, h) {
  const map = ([x, y]) => [0, 3].map(i => (h[i] * x + h[i + 1] * y + h[i + 2]) / (h[6] * x + h[7] * y + h[8]));
  return { ...clip, tracks: clip.tracks.map(track => ({ ...track, points: track.points.map(p => p && map(p)) })) };
}

/** Where x lies among ascending xs, as an index and the share of the way to the next; null outside them. */
function locate(xs, x) {
  if (x === null || !(x >= xs[0] - 1e-6 && x <= xs.at(-1) + 1e-6)) return null;
  const index = xs.findLastIndex(each => each <= x + 1e-6);
  return [index, x - xs[index] < 1e-6 || index === xs.length - 1 ? 0 : (x - xs[index]) / (xs[index + 1] - xs[index])];
}

function interpolate(xs, ys, x) {
  const [index, share] = locate(xs, x) ?? [];
  return index === undefined ? null : share ? ys[index] + share * (ys[index + 1] - ys[index]) : ys[index];
}

function line(pen, points) {
  pen.beginPath();
  points.forEach((point, k) => point && (points[k - 1] ? pen.lineTo(...point) : pen.moveTo(...point)));
  pen.stroke();
}

/** Clear the canvas and rule it for the bounds. Returns the pen and the map from data to pixels. */
function axes(canvas, [left, bottom, right, top], { equal = false, down = false } = {}) {
  const width = canvas.clientWidth, height = canvas.clientHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const extent = Math.max(right - left, top - bottom) || Math.max(1, 1e-6 * Math.abs(left), 1e-6 * Math.abs(top));
  let sx = Math.max(width - 64, 1) / (right - left || extent), sy = Math.max(height - 44, 1) / (top - bottom || extent);
  if (equal) sx = sy = Math.min(sx, sy);
  const cx = (left + right) / 2, cy = (bottom + top) / 2;
  const place = ([x, y]) => [width / 2 + 12 + (x - cx) * sx, height / 2 - 6 + (y - cy) * (down ? sy : -sy)];
  const ticks = (centre, pixels, scale) => {
    const least = (equal ? 55 : pixels / 6) / scale, power = 10 ** Math.floor(Math.log10(least));
    const step = power * [1, 2, 5, 10].find(factor => factor * power >= least);
    const first = Math.floor((centre - pixels / scale / 2) / step) - 1;
    return Array.from({ length: pixels / scale / step + 4 }, (_, k) => +((first + k) * step).toPrecision(12));
  };
  Object.assign(pen, { font: "11px system-ui", strokeStyle: themed("--line"), fillStyle: themed("--faint") });
  for (const x of ticks(cx, width, sx)) {
    const [at] = place([x, cy]);
    if (at < 24 || at > width - 16) continue;
    line(pen, [[at, 4], [at, height - 16]]);
    pen.fillText(x, at - pen.measureText(x).width / 2, height - 3);
  }
  for (const y of ticks(cy, height, sy)) {
    const [, at] = place([cx, y]);
    if (at < 12 || at > height - 16) continue;
    line(pen, [[0, at], [width, at]]);
    pen.fillText(y, 0, at - 3);
  }
  return { pen, place };
}

/** Draw the clip at a frame. A ghost is drawn as rings, to lie over another clip. */
function drawClip({ pen, place }, clip, frame, { trails, ids, ghost = false }) {
  const [key, share] = locate(clip.frames, frame) ?? [];
  const radius = clip.tracks.length > 60 ? 2.5 : 4.5, ink = themed("--ink");
  const dot = (at, size) => { pen.beginPath(); pen.arc(...at, size, 0, 2 * Math.PI); };
  for (const track of clip.tracks) {
    const points = track.points.map(point => point && place(point));
    const [from, to] = [points[key], points[share ? key + 1 : key]];
    const now = from && to ? from.map((value, axis) => value + share * (to[axis] - value)) : share < 0.5 ? from : to;
    pen.strokeStyle = pen.fillStyle = ghost ? ink : css(track.colour);
    pen.lineWidth = ghost ? 0.75 : 1.75;
    if (trails) {
      pen.globalAlpha = 0.15;
      if (!ghost) line(pen, points);
      pen.globalAlpha = 0.7;
      if (key !== undefined) line(pen, [...points.slice(0, key + 1), now]);
      pen.globalAlpha = 1;
    }
    if (!now) continue;
    dot(now, ghost ? radius + 2 : radius);
    pen.lineWidth = 1.5;
    if (ghost) { pen.stroke(); continue; }
    pen.fill();
    if (track.wrong) { pen.strokeStyle = "#d6453d"; dot(now, radius + 4); pen.stroke(); }
    if (ids) { pen.fillStyle = ink; pen.fillText(track.id, now[0] + 7, now[1] - 5); }
  }
}

/** A curve, with a dot where it crosses x. */
function drawCurve(canvas, xs, ys, x = null) {
  const known = ys.filter(y => y !== null);
  if (!known.length) return;
  const range = values => [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  const [[left, right], [bottom, top]] = [range(xs), range(known)];
  const flat = top - bottom < 1e-3 * Math.abs(top) ? 0.01 * Math.abs(top) : 0;  // so that rounding is not a slope
  const { pen, place } = axes(canvas, [left, bottom - flat, right, top + flat]);
  Object.assign(pen, { strokeStyle: css(COLOURS.track), fillStyle: css(COLOURS.participant), lineWidth: 2 });
  line(pen, ys.map((y, k) => y === null ? null : place([xs[k], y])));
  const y = interpolate(xs, ys, x);
  if (y === null) return;
  pen.beginPath();
  pen.arc(...place([x, y]), 4, 0, 2 * Math.PI);
  pen.fill();
}
