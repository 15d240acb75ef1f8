// Panning and zooming.

const MARGIN = 24;
const READABLE_SCALE = 0.7;
const DRAG_THRESHOLD = 4;

class Viewport {
  constructor(canvas, scene) {
    Object.assign(this, { canvas, scene, x: 0, y: 0, scale: 1, dragged: false });
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", (event) => this.onPress(event));
  }

  get frame() {
    return this.canvas.getBoundingClientRect();
  }

  moveTo(x, y, scale = this.scale) {
    Object.assign(this, { x, y, scale });
    this.scene.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
  }

  zoom(factor, aboutX = this.frame.width / 2, aboutY = this.frame.height / 2) {
    const scale = Math.min(3, Math.max(Math.min(0.02, this.scale), this.scale * factor));
    const change = scale / this.scale;
    this.moveTo(aboutX - (aboutX - this.x) * change, aboutY - (aboutY - this.y) * change, scale);
  }

  fittingScale({ left, right, bottom }) {
    const { width, height } = this.frame;
    return Math.min(1, (width - 2 * MARGIN) / (right - left), (height - 2 * MARGIN) / bottom);
  }

  fit(bounds) {
    const scale = this.fittingScale(bounds);
    this.moveTo(this.frame.width / 2 - (scale * (bounds.left + bounds.right)) / 2, MARGIN, scale);
  }

  // A graph that would be illegible as a whole opens at its first vertex.
  open(bounds, first) {
    if (this.fittingScale(bounds) >= READABLE_SCALE) this.fit(bounds);
    else this.moveTo(this.frame.width / 2 - first.x, MARGIN - first.y, 1);
  }

  reveal(vertex) {
    const { width, height } = this.frame;
    const box = vertex.node.getBoundingClientRect();
    const [x, y] = [box.left - this.frame.left, box.top - this.frame.top];
    const inSight = x >= 0 && y >= 0 && x + box.width <= width && y + box.height <= height;
    if (inSight && this.scale >= READABLE_SCALE) return;
    const scale = Math.max(this.scale, READABLE_SCALE);
    this.moveTo(width / 2 - scale * vertex.x, height / 2 - scale * (vertex.y + BOX.height / 2), scale);
  }

  onWheel(event) {
    event.preventDefault();
    const unit = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [across, down] = [event.deltaX * unit, event.deltaY * unit];
    if (event.ctrlKey || event.metaKey)
      this.zoom(Math.exp(-down / 300), event.clientX - this.frame.left, event.clientY - this.frame.top);
    else this.moveTo(this.x - across, this.y - down);
  }

  onPress(press) {
    const { x, y } = this;
    const drag = new AbortController();
    this.dragged = false;
    addEventListener("pointermove", (event) => {
      const [across, down] = [event.clientX - press.clientX, event.clientY - press.clientY];
      this.dragged ||= Math.hypot(across, down) > DRAG_THRESHOLD;
      if (this.dragged) this.moveTo(x + across, y + down);
    }, { signal: drag.signal });
    for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => drag.abort(), { signal: drag.signal });
  }
}
