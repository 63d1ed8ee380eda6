// What most tests include.

#ifndef FAUX_TOOLS_PRECOMPILED_TESTS_H_
#define FAUX_TOOLS_PRECOMPILED_TESTS_H_

#include "ATen/ATen.h"
#include "ATen/core/dispatch/Dispatcher.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "torch/library.h"

#endif  // FAUX_TOOLS_PRECOMPILED_TESTS_H_
