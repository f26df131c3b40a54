import { batchSchema } from '../../../../shared/src/batch.js';
import {
  batchChangeSchema,
  costCorrectionSchema,
  monthlyLimitSchema,
  spendAnswerSchema,
  spendReportSchema,
} from '../../../../shared/src/budget.js';
import { budgetSchema } from '../../../../shared/src/operations.js';
import { taskSchema } from '../../../../shared/src/task.js';
import { fillUsage } from '../../../../shared/src/usage.js';
import { type Api, idParams, type Services } from '../api.js';
import { roomForTask } from '../room-for.js';
import { attemptParams, ownAttempt } from './attempts.js';

export function budgetRoutes(api: Api, services: Services): void {
  const { budgets } = services.store;
  const monthly = { tags: ['operations'], response: { 200: budgetSchema } };

  api.patch(
    '/api/batches/:id',
    {
      config: { role: 'submit' },
      schema: {
        tags: ['batches'],
        operationId: 'updateBatch',
        summary: "Set, change or lift a batch's cap",
        params: idParams,
        body: batchChangeSchema,
        details: { example: { max_cost_usd: 50 } },
        response: { 200: batchSchema },
      },
    },
    ({ params, body, caller }) => budgets.setCap(params.id, body.max_cost_usd, caller.name),
  );

  api.put(
    '/api/budget',
    {
      config: { role: 'admin' },
      schema: {
        ...monthly,
        operationId: 'setBudget',
        summary: "Set the monthly limit, in place of the hub's monthly_budget_usd",
        body: monthlyLimitSchema,
        details: { example: { limit_usd: 500 } },
      },
    },
    ({ body, caller }) => budgets.setMonthlyLimit(body.limit_usd, caller.name),
  );

  api.delete(
    '/api/budget',
    {
      config: { role: 'admin' },
      schema: { ...monthly, operationId: 'resetBudget', summary: "Go back to the hub's monthly_budget_usd" },
    },
    ({ caller }) => budgets.setMonthlyLimit(undefined, caller.name),
  );

  api.post(
    '/api/tasks/:id/cost',
    {
      config: { role: 'admin' },
      schema: {
        tags: ['tasks'],
        operationId: 'correctCost',
        summary: 'Correct what an attempt cost, in every sum that holds it',
        params: idParams,
        body: costCorrectionSchema,
        details: { example: { cost_usd: 0.42, note: 'The runner reported cents' } },
        response: { 200: taskSchema },
      },
    },
    async ({ params, body, caller }, { request }) => {
      await roomForTask(services, request, params.id);
      return budgets.correctCost(params.id, body, caller.name);
    },
  );

  api.put(
    '/api/attempts/:task_id/:generation/spend',
    {
      config: { role: 'agent' },
      schema: {
        tags: ['sidecars'],
        operationId: 'reportSpend',
        summary: "Report an attempt's usage before a further iteration, and learn whether its batch is at its cap",
        params: attemptParams,
        body: spendReportSchema,
        details: { requestHeaders: ['Muster-Agent'], example: { usage: { cost_usd: 0.42 } } },
        response: { 200: spendAnswerSchema },
      },
    },
    async (request) => {
      const { params, body } = request;
      await ownAttempt(services, request, params);
      return { at_cap: await budgets.reportSpend(params, body.usage && fillUsage(body.usage)) };
    },
  );
}
