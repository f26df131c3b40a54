import type {
  ClientContext,
  PromptResponse,
  RequestPermissionRequest,
  RequestPermissionResponse,
  SessionNotification,
} from '@agentclientprotocol/sdk/unstable';
import type { Clock } from '../../../../shared/src/clock.js';
import type { Policy } from '../../detection/policy.js';
import type { OutputReader, RunControl } from '../../execution/command-types.js';
import { LONGEST_LINE } from '../../output/line-splitter.js';
import type { OpenInput } from '../../process/types.js';
import { count, fuller } from '../presets/metering.js';
import type { Ending, RunState } from '../presets/run-state.js';
import { Watch } from '../presets/watch.js';
import type { RunRequest } from '../runner.js';
import type { AcpPreset, Signs } from './acp-preset.js';
import { Connection } from './connection.js';
import { CUT_SHORT, ENDINGS, failed } from './endings.js';
import { GivingWay } from './giving-way.js';
import { Headway } from './headway.js';
import { faultIn, greet, openSession, type Wish } from './session.js';
import { Updates } from './updates.js';
import { usageIn } from './usage.js';

export interface Order extends Wish {
  /** Without it, the agent is only greeted. */
  prompt?(isResumed: boolean): string;
  policy: Policy;
  clock: Clock;
  onGiveWay?: RunRequest['onGiveWay'];
  /** Whether something else, such as the deadline, is stopping the agent. */
  isStopping?(): boolean;
  /** Called when the session is open, before the prompt. */
  onSession?(): void;
  /** Called after each message of the agent's. */
  onEvent?(): void;
}

/** One start of an agent, from its greeting to the end of one prompt. It leaves the outcome in `state`. */
export class Turn implements Required<OutputReader> {
  version?: string;
  isResumed = false;
  gaveWay = false;
  wasCancelledInTool = false;
  /** The agent answered the prompt, with a result or an error, and so has had the time to count what it used. */
  isSettled = false;
  readonly headway: Headway;
  readonly updates: Updates;
  private readonly signs: Signs;
  private readonly watch: Watch;
  private connection?: Connection;
  private dialogue?: Promise<void>;
  private givingWay?: GivingWay;
  /** Set from the prompt on. The updates before it are those that `session/load` replays. */
  private sessionId?: string;
  private isStopped = false;

  constructor(
    private readonly preset: AcpPreset,
    private readonly state: RunState,
    private readonly control: Pick<RunControl, 'stop'>,
    private readonly order: Order,
  ) {
    const { clock, policy } = order;
    const stop = (): void => this.stop();
    this.headway = new Headway(state, policy, clock, stop);
    this.signs = preset.read(state, this.headway);
    this.updates = new Updates(state, this.headway, this.signs);
    this.watch = new Watch(
      {
        event: (message) => this.connection?.receive(message),
        stderr: (line) => this.isOpen && this.signs.stderr?.(line),
      },
      state,
      { holdSilence: (held) => this.headway.holdSilence(held), stop },
      { clock, killOnError: policy.killOnError, backgroundWaitMs: () => 0, onEvent: order.onEvent },
    );
  }

  /** The agent has taken the prompt into its session. */
  get hasPrompt(): boolean {
    return this.state.worked || this.headway.hasAsked;
  }

  /** The prompt has been sent, and the outcome is not known yet. */
  private get isOpen(): boolean {
    return this.sessionId !== undefined && !this.state.ending && !this.isStopped;
  }

  begin(input: OpenInput): void {
    const connection = new Connection(input, {
      notification: (method, params) => this.notification(method, params),
      permission: (request) => this.permission(request),
      flooded: () => this.end(failed('It sent more requests than Muster can answer')),
    });
    this.connection = connection;
    this.dialogue = this.converse(connection.agent)
      .catch((error): Ending | undefined =>
        connection.isClosed ? undefined : { kind: 'fault', fault: faultIn(error) },
      )
      .then((ending) => {
        if (ending) this.end(ending);
        input.closeInput?.();
      });
  }

  stdout(line: string): void {
    // Only a message with an id is waited for, so only its loss would leave one side waiting for ever.
    if (line.length >= LONGEST_LINE && /^\{(?:"jsonrpc": ?"2.0", ?)?"id":/.test(line))
      this.end(failed('It sent a message of more than 16 MiB'));
    else this.watch.stdout(line);
    this.givingWay?.review();
  }

  stderr(line: string): void {
    this.watch.stderr(line);
    this.givingWay?.review();
  }

  /** Call it when the process has gone, however that came about. */
  async close(): Promise<void> {
    this.connection?.end();
    this.stopTimers();
    await this.dialogue;
    this.stopTimers();
    if (this.isOpen) this.updates.flush();
    this.watch.close();
  }

  private async converse(agent: ClientContext): Promise<Ending> {
    const { preset, state, order, headway } = this;
    headway.awaited = 'answer "initialize". Check that its command starts the Agent Client Protocol';
    const greeting = await greet(agent, preset);
    this.version = greeting.agentInfo?.version;
    if (!order.prompt) return { kind: 'answered' };
    headway.awaited = 'open a session';
    const wish = preset.takesFlags ? { folder: order.folder, earlier: order.earlier } : order;
    const { id, isResumed } = await openSession(agent, greeting, wish, (text) => state.narration.note(text));
    this.isResumed = isResumed;
    this.sessionId = id;
    state.began(id);
    headway.awaited = 'hear from its model. It may be retrying a refused request in silence';
    this.givingWay = new GivingWay(order.clock, {
      isAtRest: () => this.hasPrompt && !state.inTool,
      cancel: () => {
        this.wasCancelledInTool = state.inTool;
        agent.notify('session/cancel', { sessionId: id }).catch(() => {});
      },
      force: () => this.stop(this.giveWay()),
    });
    order.onSession?.();
    const prompt = order.prompt(isResumed);
    // These agents have many commands of their own, and run one in silence in place of a task that begins with its name.
    const asking = this.ask(agent, id, /^\s*\//.test(prompt) ? `The task:\n${prompt}` : prompt);
    // Only now, since a cancel must not come before its prompt.
    order.onGiveWay?.((isOverdue) => this.givingWay?.request(isOverdue));
    return asking;
  }

  private async ask(agent: ClientContext, sessionId: string, text: string): Promise<Ending> {
    const { state, givingWay } = this;
    state.narration.onEntry({ kind: 'prompt', text });
    const response = await agent
      .request('session/prompt', { sessionId, prompt: [{ type: 'text', text }] })
      .catch((error) => {
        // Some agents answer a cancel with an error.
        if (givingWay?.hasCancelled) return undefined;
        this.isSettled = !this.connection?.isClosed;
        throw error;
      });
    this.isSettled = true;
    if (!this.preset.records) state.usage = fuller(state.usage, usageIn(response?.usage));
    // Some answer it with "end_turn", so that does not prove that the work is done.
    return givingWay?.hasCancelled ? this.giveWay() : this.endingOf(response);
  }

  private endingOf(response: PromptResponse | undefined): Ending {
    const { state, updates } = this;
    const outputTokens = count(response?.usage?.outputTokens);
    const told = updates.finish(outputTokens);
    const fault = this.signs.fault?.() ?? told ?? (updates.endsInWords ? undefined : state.retry?.fault);
    if (fault) return { kind: 'fault', fault };
    const reason = String(response?.stopReason);
    if (reason === 'end_turn' && !state.worked && outputTokens === 0)
      return { kind: 'fault', fault: { kind: 'provider', message: 'It ended its turn with nothing from its model' } };
    if (reason === 'end_turn' && state.inTool && !updates.endsInWords)
      return failed('It ended its turn in the middle of a tool call');
    return (
      CUT_SHORT.get(this.signs.finishReason) ??
      ENDINGS.get(reason) ??
      failed(`It ended its turn for the unknown reason "${reason}"`)
    );
  }

  private giveWay(): Ending {
    this.gaveWay ||= this.isOpen;
    return { kind: 'answered' };
  }

  private notification(method: string, params: unknown): void {
    if (!this.isOpen) return;
    if (method !== 'session/update') this.signs.notification?.(method, params);
    else if ((params as SessionNotification).sessionId === this.sessionId)
      this.updates.take((params as SessionNotification).update);
  }

  /** A lasting permission could be saved in the user's settings, so it is given only where there is no other. */
  private permission({ options, toolCall }: RequestPermissionRequest): RequestPermissionResponse {
    this.signs.permissionRequested?.();
    if (this.givingWay?.hasCancelled) return { outcome: { outcome: 'cancelled' } };
    const allowing =
      options.find(({ kind }) => kind === 'allow_once') ?? options.find(({ kind }) => kind === 'allow_always');
    if (allowing) return { outcome: { outcome: 'selected', optionId: allowing.optionId } };
    this.state.denied(toolCall.title ?? 'a tool');
    return { outcome: { outcome: 'cancelled' } };
  }

  /** The first outcome stands. What an agent says while it is being stopped is none: Copilot then says "end_turn". */
  private end(ending: Ending): void {
    if (this.state.ending || this.isStopped || this.order.isStopping?.()) return;
    this.updates.flush();
    this.state.end(ending);
    this.stopTimers();
    this.watch.review();
  }

  private stop(ending?: Ending): void {
    if (ending) this.end(ending);
    this.isStopped = true;
    this.stopTimers();
    this.control.stop();
  }

  private stopTimers(): void {
    this.headway.end();
    this.givingWay?.end();
  }
}
