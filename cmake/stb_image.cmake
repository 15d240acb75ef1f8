# stb_image decodes images for the command line. It is one header, which Homebrew does not package, so where it is not
# installed, version 2.30 is downloaded. -DSTB_IMAGE_FOLDER=FOLDER names another copy.
find_path(STB_IMAGE_FOLDER stb_image.h HINTS ${LIBEXIF_INCLUDE_DIRS} PATH_SUFFIXES stb DOC "The folder that holds stb_image.h")
set(stb_folder ${PROJECT_BINARY_DIR}/generated/stb)
if(STB_IMAGE_FOLDER)
    # A copy, so that a cross-compiler sees none of the headers beside it.
    configure_file(${STB_IMAGE_FOLDER}/stb_image.h ${stb_folder}/stb_image.h COPYONLY)
else()
    message(NOTICE "stb_image.h is not installed, so it is downloaded. To build offline, install libstb-dev or give "
                   "-DSTB_IMAGE_FOLDER=FOLDER.")
    file(DOWNLOAD https://raw.githubusercontent.com/nothings/stb/2c980bb59875b0d32144a71867fbdebb2f77cd20/stb_image.h
         ${stb_folder}/stb_image.h TLS_VERIFY ON
         EXPECTED_HASH SHA256=594c2fe35d49488b4382dbfaec8f98366defca819d916ac95becf3e75f4200b3)
endif()

file(CONFIGURE OUTPUT ${stb_folder}/stb_image.c CONTENT "#define STB_IMAGE_IMPLEMENTATION\n#include \"stb_image.h\"\n")
add_library(restride_stb_image STATIC ${stb_folder}/stb_image.c)
target_include_directories(restride_stb_image SYSTEM PUBLIC ${stb_folder})
target_compile_definitions(restride_stb_image PUBLIC STBI_NO_STDIO STBI_NO_LINEAR
                           PRIVATE STBI_ONLY_PNG STBI_ONLY_JPEG STBI_ONLY_BMP STBI_FAILURE_USERMSG)
# Its warnings, and its shifts of negative numbers, are not ours to mend.
target_compile_options(restride_stb_image PRIVATE -w -fwrapv)
if(RESTRIDE_SANITIZE)
    target_compile_options(restride_stb_image PRIVATE -fno-sanitize=undefined)
endif()
