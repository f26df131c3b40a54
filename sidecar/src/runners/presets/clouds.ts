// The variables that a CLI needs only when it is switched to a cloud's copy of its models.
export const CLOUD_VARIABLES = {
  aws: ['AWS_*'],
  google: [
    'GOOGLE_APPLICATION_CREDENTIALS',
    'GOOGLE_CLOUD_*',
    'GCLOUD_PROJECT',
    'CLOUDSDK_*',
    'CLOUD_ML_REGION',
    'VERTEX_REGION_*',
  ],
  azure: ['AZURE_*'],
} as const;
