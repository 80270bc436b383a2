# The Kaplan-Meier estimate, with Greenwood's standard error and a plain confidence interval.
kaplan_meier <- function(time, died, level = 0.95) {
  at <- sort(unique(time[died]))
  at_risk <- vapply(at, function(t) sum(time >= t), 0L)
  deaths <- vapply(at, function(t) sum(time == t & died), 0L)
  survival <- cumprod(1 - deaths / at_risk)
  se <- survival * sqrt(cumsum(deaths / (at_risk * (at_risk - deaths))))
  z <- qnorm((1 + level) / 2)
  data.frame(time = at, at_risk, deaths, survival, se, lower = pmax(survival - z * se, 0))
}
