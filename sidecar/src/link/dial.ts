/** All that the link needs of a WebSocket. */
export interface Socket {
  send(frame: string): void;
  /** Later events are ignored. A graceful close lets what was sent go out first. */
  close(graceful: boolean): void;
}

export interface SocketFault {
  message: string;
  /** The HTTP status with which the upgrade was refused. */
  status?: number;
  /** Why the hub refused the token, if it said. */
  detail?: string;
}

/** None of these is called before `dial` has returned. */
export interface SocketEvents {
  opened(): void;
  frame(text: string): void;
  /** A ping, or any other sign of life. */
  heard(): void;
  closed(fault: SocketFault): void;
}

/** Opens a socket to one of the hub's addresses. */
export type Dial = (address: string, events: SocketEvents) => Socket;
