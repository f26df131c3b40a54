export interface QueuePosition {
  priority: number;
  seq: number;
}

export function compareQueue(first: QueuePosition, second: QueuePosition): number {
  return second.priority - first.priority || first.seq - second.seq;
}

const BEHIND_ALL: QueuePosition = { priority: Number.MIN_SAFE_INTEGER, seq: 0 };

/** Something that stands in a line, at the position of its first task. */
export class Waiter {
  /** Its line keeps these two. */
  line: Line<Waiter> | undefined;
  index = -1;
  private isPassedOver = false;

  constructor(private ownHead: QueuePosition = BEHIND_ALL) {}

  get head(): QueuePosition {
    return this.ownHead;
  }

  /** Where it stands in its line. */
  get position(): QueuePosition {
    return this.isPassedOver ? BEHIND_ALL : this.ownHead;
  }

  moveTo(head: QueuePosition): void {
    if (head === this.ownHead) return;
    this.ownHead = head;
    this.line?.resort(this);
  }

  setPassedOver(isPassedOver: boolean): void {
    this.isPassedOver = isPassedOver;
    this.line?.resort(this);
  }
}

/** A binary heap of waiters. It is one itself, so that a whole line can be passed over in one step. */
export class Line<Member extends Waiter> extends Waiter {
  private readonly heap: Member[] = [];

  /** In no useful order. */
  get members(): readonly Member[] {
    return this.heap;
  }

  /** Of those that are not passed over. */
  get first(): Member | undefined {
    return this.head === BEHIND_ALL ? undefined : this.heap[0];
  }

  add(member: Member): void {
    member.line = this;
    member.index = this.heap.push(member) - 1;
    this.resort(member);
  }

  remove(member: Member): void {
    const last = this.heap.pop() as Member;
    member.line = undefined;
    if (last === member) this.moveTo(this.heap[0]?.position ?? BEHIND_ALL);
    else {
      this.seat(last, member.index);
      this.resort(last);
    }
  }

  /** For a member whose position has changed. */
  resort(member: Member): void {
    const { heap } = this;
    const isBefore = (one: Member | undefined, other: Member | undefined): boolean =>
      one !== undefined && other !== undefined && compareQueue(one.position, other.position) < 0;
    for (;;) {
      const parent = heap[(member.index - 1) >> 1];
      const [left, right] = [heap[2 * member.index + 1], heap[2 * member.index + 2]];
      const child = isBefore(right, left) ? right : left;
      if (isBefore(member, parent)) this.swap(member, parent as Member);
      else if (isBefore(child, member)) this.swap(member, child as Member);
      else break;
    }
    this.moveTo((heap[0] as Member).position);
  }

  private swap(one: Member, other: Member): void {
    const { index } = one;
    this.seat(one, other.index);
    this.seat(other, index);
  }

  private seat(member: Member, index: number): void {
    this.heap[index] = member;
    member.index = index;
  }
}
