// What every rule includes.

#ifndef FAUX_TOOLS_PRECOMPILED_C10_H_
#define FAUX_TOOLS_PRECOMPILED_C10_H_

#include <algorithm>
#include <bitset>
#include <optional>
#include <ostream>
#include <string>
#include <tuple>
#include <variant>
#include <vector>

#include "c10/core/Device.h"
#include "c10/core/Layout.h"
#include "c10/core/MemoryFormat.h"
#include "c10/core/Scalar.h"
#include "c10/core/SymIntArrayRef.h"
#include "c10/util/SmallVector.h"

#endif  // FAUX_TOOLS_PRECOMPILED_C10_H_
