#pragma once

#include "turnout/data_type.h"
#include "turnout/devices.h"
#include "turnout/error.h"
#include "turnout/model_info.h"
#include "turnout/operators.h"
#include "turnout/options.h"
#include "turnout/placement.h"
#include "turnout/profile.h"
#include "turnout/session.h"
#include "turnout/stored_value.h"
#include "turnout/tensor.h"
#include "turnout/value.h"
