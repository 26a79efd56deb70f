# The analysis needs only the standard library.
tunerd_library(explain
  SOURCES
    advice.cpp causes.cpp conditions.cpp cpu_peaks.cpp explanation.cpp gpu_peaks.cpp knobs.cpp lead.cpp
    roofline.cpp rules.cpp trials.cpp
  PUBLIC tunerd_templates)

tunerd_library(explain_from_proto SOURCES from_proto.cpp PUBLIC tunerd_explain tunerd_proto)
