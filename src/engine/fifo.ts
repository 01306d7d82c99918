/** A queue whose `shift` costs the same however long it is. */
export class Fifo<T> {
  #front: T[] = [];
  #back: T[] = [];

  push(value: T): void {
    this.#back.push(value);
  }

  shift(): T | undefined {
    if (this.#front.length === 0 && this.#back.length > 0)
      [this.#front, this.#back] = [this.#back.reverse(), this.#front];
    return this.#front.pop();
  }
}
