# `clipmill serve` registers these deployments. To do it by hand, see docs/deployments.md.
# Start a worker first, which creates the pool, and then register the deployments:
#   prefect worker start --pool clipmill --type process
#   prefect --no-prompt deploy --all
name: clipmill

# The flow is imported from the installed package, so there is no code to fetch.
pull: []

definitions:
  deployment: &deployment
    entrypoint: clipmill.flows.pipeline.pipeline
    work_pool:
      name: clipmill
      job_variables:
        env:
          DO_NOT_TRACK: "1"

deployments:
  - <<: *deployment
    name: full
    description: Bring every stage of a workspace up to date.

  - <<: *deployment
    name: re-extract
    description: Extract the features of new and changed clips, and predict for unlabelled ones.
    parameters:
      # Set CLIPMILL_WORKSPACE when deploying. Until then, scheduled runs end as Skipped.
      workspace: "{{ $CLIPMILL_WORKSPACE }}"
      # Without data.unlabelled, predict is idle and nothing is trained.
      stages: [features, predict]
    schedules:
      - cron: "0 3 * * *"
        timezone: UTC
        slug: re-extract

  - <<: *deployment
    name: rerun-stage
    description: Bring the named stages up to date after a fix, or recompute them with force.

  - <<: *deployment
    name: sweep
    description: Train and score once for each combination of some settings' values.
    entrypoint: clipmill.flows.sweep.sweep
