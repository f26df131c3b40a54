import { z } from 'zod';

const ENTRY_KINDS = ['prompt', 'message', 'thinking', 'tool_call', 'tool_result', 'note'] as const;

/** One line of a transcript. It has this shape whichever agent ran. */
export const transcriptEntrySchema = z.object({
  at: z.string().meta({ format: 'date-time' }),
  iteration: z.int(),
  kind: z.enum(ENTRY_KINDS).describe("A prompt is what the agent was told; a note is the CLI's word or Muster's"),
  text: z.string().describe('For a tool_call its input, as JSON unless it is plain text; for a tool_result its output'),
  tool: z.string().optional().describe("A tool_call's tool"),
  call_id: z.string().optional().describe('Pairs a tool_result with its tool_call'),
  failed: z.boolean().optional().describe('The tool reported a failure'),
  omitted_bytes: z.int().optional().describe('How much was cut from the middle of the text'),
});
export type TranscriptEntry = z.infer<typeof transcriptEntrySchema>;
