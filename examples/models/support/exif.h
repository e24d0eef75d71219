// Which way up a photo is. Cameras store the sensor's rows as they come, and note this in EXIF data.
#pragma once

#include <string_view>

namespace models {

// From the bytes of a JPEG or PNG file, EXIF's number from 1 to 8. It is 1, for upright, if the data is
// missing or damaged.
int exif_orientation(std::string_view file);

}  // namespace models
