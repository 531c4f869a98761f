export class Emitter {
  #listeners = [];

  on(listener) {
    this.#listeners.push(listener);
  }

  once(listener) {
    const wrapper = value => {
      this.off(wrapper);
      listener(value);
    };
    wrapper.inner = listener;
    this.on(wrapper);
  }

  off(listener) {
    const at = this.#listeners.findIndex(other => other === listener || other.inner === listener);
    if (at >= 0) this.#listeners.splice(at, 1);
  }

  emit(value) {
    for (const listener of [...this.#listeners]) listener(value);
  }
}
