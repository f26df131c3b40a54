// Ties the memory budget to requests. A request's share lasts until its handler is done and its answer has left.
import type { ServerResponse } from 'node:http';
import type { FastifyRequest, RouteHandlerMethod } from 'fastify';
import type { MemoryBudget } from '../memory/budget.js';
import type { Share } from '../memory/share.js';

export class RequestMemory {
  share: Share | undefined;
  private stream: Share | undefined;
  private isHandled = false;
  private isClosed = false;

  constructor(
    private readonly budget: MemoryBudget,
    private readonly response: ServerResponse,
  ) {}

  /** It is made when first asked for, so a request that needs none costs nothing. */
  get room(): Share {
    return this.share ?? this.adopt(this.budget.forRequest());
  }

  /** Gives up what the request holds, for a share among the streams. */
  forStream(): Share {
    this.stream ??= this.adopt(this.budget.forStream());
    return this.stream;
  }

  /** A client that hangs up does not stop the work, so the share stays until `work` settles. */
  keepDuring(work: () => unknown): unknown {
    const done = (): void => {
      this.isHandled = false;
      if (this.isClosed) this.share?.release();
    };
    this.isHandled = true;
    let result: unknown;
    try {
      result = work();
      return result;
    } finally {
      if (result instanceof Promise) result.then(done, done);
      else done();
    }
  }

  private adopt(share: Share): Share {
    const earlier = this.share;
    earlier?.release();
    this.share = share;
    if (this.isClosed || this.response.destroyed) this.close();
    else if (!earlier) this.response.on('close', () => this.close());
    return share;
  }

  private close(): void {
    this.isClosed = true;
    if (this.isHandled) this.share?.close();
    else this.share?.release();
  }
}

export function keepingMemory(handler: RouteHandlerMethod): RouteHandlerMethod {
  return function (request: FastifyRequest, reply): unknown {
    return request.memory.keepDuring(() => handler.call(this, request, reply));
  };
}
