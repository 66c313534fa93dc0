//! The variables that are AWX's to define.

/// What AWX passes to every job, or to those of a workflow, a schedule or a webhook, after `awx_` and after `tower_`.
const AWX: &str = "execution_node inventory_id inventory_name job_id job_launch_type job_scm_branch job_template_id \
    job_template_name parent_job_schedule_id parent_job_schedule_name project_revision project_scm_branch schedule_id \
    schedule_name user_email user_first_name user_id user_last_name user_name webhook_event_guid webhook_event_ref \
    webhook_event_type webhook_payload webhook_status_api workflow_job_id workflow_job_launch_type workflow_job_name";

pub fn is_from_awx(name: &str) -> bool {
    let short = name.strip_prefix("awx_").or_else(|| name.strip_prefix("tower_"));
    short.is_some_and(|short| AWX.split_whitespace().any(|known| known == short))
}
