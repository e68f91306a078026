//! For `doctor`: trying each operation that the archive needs, on a small file of its own.

use std::fmt::Display;

use bytes::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, PutMode};

use crate::file::File;
use crate::{Error, Location};

const FIRST: Bytes = Bytes::from_static(b"written by carteiro doctor");
const SECOND: Bytes = Bytes::from_static(b"replaced by carteiro doctor");

const WRITE: &str = "write a new file (a PUT with If-None-Match and a checksum), so nothing can be archived";
const LIST: &str = "list files, so nothing can be archived, found or erased";
const READ: &str = "read part of a file (a GET with Range and If-Match), so nothing can be found or erased";
const REPLACE: &str = "replace a file (a conditional PUT, with If-Match), so no event can be erased or redacted";
const DELETE: &str = "delete a file, so nothing can be erased or expired";

const IGNORES_CONDITIONS: &str = "The storage ignores a PUT's conditions, so a late upload could undo an erasure";
const KEEPS_VERSIONS: &str = "The bucket keeps old versions, as with Object Lock, and no erasure reaches those. Let a \
    lifecycle rule expire them soon";

impl Location {
    /// Gives warnings about a storage that does work.
    pub async fn try_operations(&self) -> Result<Vec<&'static str>, Error> {
        let folder = format!("_carteiro_doctor_{:08x}", rand::random::<u32>());
        // It is named as an archive's file is, with three times.
        let path = Path::from(folder.as_str()).join("0-0-0-probe.parquet");
        let written =
            self.objects.put_opts(&path, FIRST.into(), PutMode::Create.into()).await.map_err(refused(WRITE))?;
        let written_again = self.objects.put_opts(&path, FIRST.into(), PutMode::Create.into()).await;
        let used = self.list_read_and_replace(&folder, &path).await;
        let deleted = self.delete_probe(&folder, &path).await;
        used.and(deleted)?;

        let mut warnings = Vec::new();
        if written_again.is_ok() {
            warnings.push(IGNORES_CONDITIONS);
        }
        if let Some(version) = written.version {
            let options = GetOptions { version: Some(version), head: true, ..GetOptions::default() };
            if !matches!(self.objects.get_opts(&path, options).await, Err(object_store::Error::NotFound { .. })) {
                warnings.push(KEEPS_VERSIONS);
            }
        }
        Ok(warnings)
    }

    async fn list_read_and_replace(&self, folder: &str, path: &Path) -> Result<(), Error> {
        self.objects.list_with_delimiter(None).await.map_err(refused(LIST))?;
        let listed = self.objects_in(folder.into()).await.map_err(refused(LIST))?.into_iter().find_map(File::of);
        let file = listed.ok_or("a file that was just written is not listed").map_err(refused(LIST))?;
        if self.read(&file, 1..file.size).await.map_err(refused(READ))? != FIRST.slice(1..) {
            return Err(refused(READ)("it gives other bytes than were written"));
        }
        self.replace(&file, SECOND).await.map_err(refused(REPLACE))?;
        match self.look_up(path).await.map_err(refused(READ))? {
            Some(replaced) if replaced.size == SECOND.len() as u64 => Ok(()),
            _ => Err(refused(REPLACE)("the file stays as it was")),
        }
    }

    async fn delete_probe(&self, folder: &str, path: &Path) -> Result<(), Error> {
        match &self.folder {
            // The library would also remove the archive's own folder, if that is still empty.
            Some(root) => tokio::fs::remove_dir_all(root.join(folder)).await.map_err(refused(DELETE))?,
            None => self.delete(path).await.map_err(refused(DELETE))?,
        }
        match self.look_up(path).await.map_err(refused(READ))? {
            Some(_) => Err(refused(DELETE)("the file is still there")),
            None => Ok(()),
        }
    }
}

fn refused<Cause: Display>(operation: &'static str) -> impl FnOnce(Cause) -> Error {
    move |cause| Error::Unfit { operation, cause: cause.to_string() }
}
