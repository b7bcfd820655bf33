"""Remote storage: uploading copies to S3, and serving and counting the trials' reads."""
