/** The memory that one request holds. Code asks for it before it loads or builds anything large. */
export interface Room {
  readonly bytes: number;
  /** Resolves once the request may hold this much in all. Rejects with a `Refusal` if it may not. */
  resize(bytes: number): Promise<void>;
}

/** For callers that are not requests. */
export const ANY_ROOM: Room = { bytes: 0, resize: async () => {} };

/** A stored byte on its way out is a row, then a value, then the text of an answer, then that as bytes. */
export const LOADED_WEIGHT = 4;
