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
    this.on(wrapper);
  }

  off(listener) {
    const at = this.#listeners.indexOf(listener);
    if (at >= 0) this.#listeners.splice(at, 1);
  }

  emit(value) {
    for (const listener of this.#listeners) listener(value);
  }
}
